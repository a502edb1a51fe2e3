#pragma once

#include <set>
#include <string>

#include "core/base/os/mapping.hpp"
#include "core/graph/graph.hpp"

namespace minnow::impl {

/// The bytes of a .minnow file.
Bytes writeModel(const Graph& graph);
/// The same into a file, with no copy of the weights. Returns its size.
size_t saveModel(const Graph& graph, const std::string& path);

/// Checks the structure of a .minnow file, then its meaning. The graph's constants point into `file`. An
/// input that has a default becomes a constant, unless it is among `given`.
Graph readModel(const Bytes& file, const ModelLimits& limits = {}, const std::set<std::string>& given = {});

/// The graph as a session would get it.
inline Graph reloaded(const Graph& graph) { return readModel(writeModel(graph), graph.limits); }

/// Refuses what a failed download leaves in the place of a model of any format.
void expectDownloaded(const Bytes& file);

}  // namespace minnow::impl
