// Quantizes one weight tensor to fp16, to int8 with a scale for each output channel, or blockwise to int4 or int8. The
// result is a constant that holds QuantizedWeights.

#pragma once

#include "core/tensor/tensor.hpp"

namespace minnow::impl::quantizer {

/// Quantizes weights whose first axis counts the outputs, or whose last does if they are a MatMul's. Either way the
/// result is stored output by output, so an embedding table and its tied, transposed matrix get the same bytes, which a
/// file holds once.
///
/// With 8 bits, each output has a scale. With 4 bits, each block of about 32 inputs has a scale and a zero point, but a
/// convolution whose channels do not divide into blocks gets 8 bits. A nonzero `wantedBlock` is the block size wherever
/// it divides the inputs, and makes 8 bits blockwise too. Returns null if a weight is not finite, or is too large for
/// fp16.
Constant quantizeWeights(const Tensor& weights, bool isMatMul, int bits, int64_t wantedBlock = 0);

}  // namespace minnow::impl::quantizer
