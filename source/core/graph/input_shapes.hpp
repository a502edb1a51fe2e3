// Checks the input names and shapes that a user gives against the graph, and binds the symbols of dynamic sizes to
// them. A session does so at its creation and at each resize.

#pragma once

#include "core/graph/graph.hpp"

namespace minnow::impl {

using InputShapes = std::map<std::string, Sizes, std::less<>>;

/// Returns the index of the port with this name, or 0 if `name` is null. `kind` is "input" or "output", for the error
/// message.
size_t findPort(const std::vector<Port>& ports, const char* name, std::string_view kind);

void checkInputShape(const Graph& graph, const Port& input, const Sizes& sizes);
/// Binds the symbols in the shape of one input. Throws if `bindings` already has another value for one of them.
void bindInput(const Graph& graph, const Port& input, const Sizes& sizes, Bindings& bindings);
/// Checks each of the shapes against its input, and returns the bindings that follow from them.
Bindings bindInputShapes(const Graph& graph, const InputShapes& shapes);

}  // namespace minnow::impl
