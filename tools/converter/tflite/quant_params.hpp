#pragma once

#include "converter/tflite/scope.hpp"

// The scales and zero points of a quantized tensor: one pair for all of it, one for each channel, or one for each
// block.

namespace minnow::impl::tflite {

Scaling quantParamsOf(Scope& scope, int64_t tensor);

/// Whether the tensor has one scale and zero point, and so few bits that float32 holds each of its values apart.
bool isQuantizedPerTensor(const wire::Tensor& tensor);
/// Whether both are quantized per tensor, and a code means the same in each.
bool haveSameQuantParams(const wire::Tensor& a, const wire::Tensor& b);

}  // namespace minnow::impl::tflite
