#pragma once

#include <map>

#include "core/graph/graph.hpp"

// Checking what a user says of a graph's inputs.

namespace minnow::impl {

using InputShapes = std::map<std::string, Sizes, std::less<>>;

/// The index of the port with this name, or of the first for null. `kind` is "input" or "output", for the error.
size_t findPort(const std::vector<Port>& ports, const char* name, std::string_view kind);

void checkInputShape(const Graph& graph, const Port& input, const Sizes& sizes);
/// Binds the named sizes of one input. Those that `bindings` already has must agree.
void bindInput(const Graph& graph, const Port& input, const Sizes& sizes, Bindings& bindings);
/// Checks and binds each.
Bindings bindInputShapes(const Graph& graph, const InputShapes& shapes);

}  // namespace minnow::impl
