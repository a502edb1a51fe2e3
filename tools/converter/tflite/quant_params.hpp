// Reads the scales and zero points of TFLite's quantized tensors, and turns them into the parameters of a Quantize or
// Dequantize. They may be per tensor, per channel or blockwise.

#pragma once

#include "converter/tflite/scope.hpp"

// Returns the scales and zero points of a quantized tensor, as constants of the scope's graph.

namespace minnow::impl::tflite {

TensorQuantParams quantParamsOf(Scope& scope, int64_t tensor);

/// Returns whether the tensor has one scale and zero point, and at most 16 bits, so that float32 keeps its values
/// distinct.
bool isQuantizedPerTensor(const wire::Tensor& tensor);
/// Returns whether both tensors are quantized per tensor, with the same type, scale and zero point.
bool haveSameQuantParams(const wire::Tensor& a, const wire::Tensor& b);

}  // namespace minnow::impl::tflite
