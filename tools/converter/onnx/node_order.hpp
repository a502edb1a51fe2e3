// The topological sort that runs between parsing and lowering. ONNX requires each node to follow those that it reads,
// but graph editors leave them in any order.

#pragma once

#include "converter/onnx/proto.hpp"

namespace minnow::impl::onnx {

/// Sorts the nodes of every graph and function. Nodes that are already in order keep it, and a cycle is an error.
void sortNodes(ModelProto& model);

}  // namespace minnow::impl::onnx
