// The two ways into the fast ops' decompositions: adding such an op to a graph, and specializing a graph for a session,
// which keeps only the fast ops that its backends take.

#pragma once

#include <functional>

#include "core/graph/var.hpp"

namespace minnow::impl::composite {

/// Adds a fast op. If its inputs are known before any run, it adds the decomposition instead, which can be folded.
Var addFast(const Op& op, const Vars& inputs);

using TakesNode = std::function<bool(const Graph& graph, const Node& node)>;

/// Returns the graph, and its subgraphs, with each fast op decomposed that `takes` rejects. If `raises` is set, it
/// first raises what is written in parts to fast ops. Each value that remains keeps its number.
std::shared_ptr<const Graph> specialized(std::shared_ptr<const Graph> graph, bool raises, const TakesNode& takes);

}  // namespace minnow::impl::composite
