#pragma once

#include "converter/onnx/proto.hpp"

// ONNX wants each node to follow those that it reads. Graph editors leave them in any order, so the importer sorts
// them before it lowers any.

namespace minnow::impl::onnx {

/// Sorts the nodes of every graph and function. Those that are in order stay as they are, and a cycle is an error.
void sortNodes(ModelProto& model);

}  // namespace minnow::impl::onnx
