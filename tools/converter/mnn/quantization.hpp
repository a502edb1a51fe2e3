// Reproduces the int8 arithmetic of a model that MNN has quantized. Such a model keeps its float ops, and records
// quantization parameters for each tensor. MNN computes an op in int8 if it has a kernel for it and all of the op's
// tensors have parameters. Scope puts a Quantize and a Dequantize on the same tensors.

#pragma once

#include "converter/mnn/ops/ops.hpp"

namespace minnow::impl::mnn {

/// Returns the tensor's quantization parameters, or null unless it has some that MNN's CPU backend would use.
const wire::Quantization* quantizationOf(const wire::Description& description);

/// Returns the first input's parameters if the op only moves or selects elements, or else null. A result without
/// parameters of its own inherits them.
const wire::Quantization* inheritedQuantization(const wire::Op& op, const std::vector<MnnTensor>& inputs);

/// Returns whether MNN computes the op in int8, provided that its result has quantization parameters.
bool runsInInt8(const wire::Op& op, const std::vector<MnnTensor>& inputs);

/// Quantizes and dequantizes a tensor that has quantization parameters. A fused ReLU in `producer` replaces their lower
/// bound.
MnnTensor rounded(const MnnTensor& x, const wire::Op* producer = nullptr);

}  // namespace minnow::impl::mnn
