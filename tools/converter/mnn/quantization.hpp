#pragma once

#include "converter/mnn/ops/ops.hpp"

// A model that MNN has quantized keeps its float ops, and describes how int8 stands for each tensor. MNN computes an op
// in int8 if it has a kernel for that and all of the op's tensors are described. Scope rounds the same tensors.

namespace minnow::impl::mnn {

/// Null unless the tensor has one that MNN's CPU backend would use.
const wire::Quantization* quantizationOf(const wire::Description& description);

/// An op that only moves or picks elements passes its input's on to a result that has none.
const wire::Quantization* inheritedQuantization(const wire::Op& op, const std::vector<Ordered>& inputs);

/// Given that its result is described.
bool runsInInt8(const wire::Op& op, const std::vector<Ordered>& inputs);

/// Quantizes and dequantizes a tensor that has a quantization. A ReLU in `producer` replaces its lower bound.
Ordered rounded(const Ordered& x, const wire::Op* producer = nullptr);

}  // namespace minnow::impl::mnn
