// The list of ops that a model needs, for selective builds. The converter writes it, and the loader checks it against
// what this build includes (see core/ops/op_selection.hpp).

#pragma once

#include <set>

#include "core/graph/graph.hpp"

namespace minnow::impl {

/// Returns what a build must include to run the graph: its primitives, its scalar functions, and kQuantizedWeights if
/// it has any.
std::set<std::string> opListOf(const Graph& graph);
bool isOpName(std::string_view name);
/// Throws an error that names all that the graph needs and this build leaves out.
void expectBuilt(const Graph& graph);

}  // namespace minnow::impl
