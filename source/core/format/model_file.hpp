// Saving and loading .minnow files. The converter and the quantizer write them, and createFromFile reads them.
// write_model.cpp and read_model.cpp have the two directions.

#pragma once

#include <set>

#include "core/base/os/mapping.hpp"
#include "core/graph/graph.hpp"

namespace minnow::impl {

/// Returns the bytes of the graph's .minnow file.
Bytes writeModel(const Graph& graph);
/// Writes the graph's .minnow file without copying the weights in memory, and returns its size.
size_t saveModel(const Graph& graph, const std::string& path);

/// Loads a .minnow file: verifies its structure, then checks each node. The graph's constants point into `file`. An
/// input that has a default becomes a constant, unless it is among `given`.
Graph readModel(const Bytes& file, const ModelLimits& limits = {}, const std::set<std::string>& given = {});

/// Returns the graph as a session would get it, by writing it and reading it back.
inline Graph reloaded(const Graph& graph) { return readModel(writeModel(graph), graph.limits); }

/// Throws for what a failed download leaves in the place of a model of any format: an empty file or a Git LFS pointer.
void expectDownloaded(const Bytes& file);

}  // namespace minnow::impl
