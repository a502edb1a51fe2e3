#pragma once

#include <map>

#include "core/graph/graph.hpp"

// Exporters give one name to sizes that differ, and their runtime does not mind. Kernels fuse only where sizes are
// known to be equal, though. So sizes of one name share a symbol where the graph brings them together, and only there.

namespace minnow::impl::converter {

/// Takes a graph in which each size of an input has a symbol of its own, as core/tensor/size_names.hpp spells them.
/// Returns the symbol that each should have instead.
std::map<std::string, std::string> tieSizes(const Graph& graph);

}  // namespace minnow::impl::converter
