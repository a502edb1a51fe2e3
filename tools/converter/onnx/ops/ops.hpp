#pragma once

#include "converter/onnx/source_node.hpp"

// The lowerings of ONNX's ops, one table a family. docs/ops.md lists them.

namespace minnow::impl::onnx {

using Lowerings = std::span<const Lowering>;

Lowerings elementwiseOps();
Lowerings movementOps();
Lowerings reductionOps();
Lowerings networkOps();
Lowerings controlOps();

}  // namespace minnow::impl::onnx
