#pragma once

#include <set>

#include "core/graph/graph.hpp"

namespace minnow::impl {

/// What a build must have to run the graph: its primitives, its scalar functions, and kQuantizedWeights if it has any.
std::set<std::string> opListOf(const Graph& graph);
bool isOpName(std::string_view name);
/// Names all that the graph needs and this build leaves out.
void expectBuilt(const Graph& graph);

}  // namespace minnow::impl
