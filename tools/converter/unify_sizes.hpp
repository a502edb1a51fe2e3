// Unifies the dynamic sizes of an ONNX model's inputs. Exporters give one name to sizes that differ, which ONNX Runtime
// accepts, but kernels fuse only where sizes are known to be equal. So sizes of one name share a symbol where a node
// brings them together, and only there.

#pragma once

#include <map>

#include "core/graph/graph.hpp"

namespace minnow::impl::converter {

/// Takes a graph in which each size of an input has a symbol of its own, spelled as in core/tensor/size_names.hpp.
/// Returns a map from each of those symbols to the unified symbol that should replace it.
std::map<std::string, std::string> unifySizes(const Graph& graph);

}  // namespace minnow::impl::converter
