#pragma once

#include <string>

#include "core/format/bytes.hpp"
#include "core/graph/graph.hpp"

namespace minnow::impl {

/// The bytes of a .minnow file.
std::string writeModel(const Graph& graph);

/// Checks the structure of a .minnow file, then its meaning. The graph's constants point into `file`.
Graph readModel(const Bytes& file);

}  // namespace minnow::impl
