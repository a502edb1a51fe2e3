#pragma once

#include "core/tensor/tensor.hpp"

namespace minnow::impl::quantizer {

/// Packs weights whose first axis counts the outputs, or whose last does if they are a MatMul's. Either way the codes
/// lie output by output, so a table and its tied, transposed matrix get the same bytes, which a file holds once.
///
/// 8 bits have a scale for each output. 4 bits have a scale and a zero point for each block of some 32 inputs; a
/// convolution whose channels make no blocks gets 8. Null if a weight is not finite, or too large for a float16.
/// `wantedBlock`, if it is not 0, is the size of a block where that divides the inputs, and 8 bits have blocks too.
Constant pack(const Tensor& weights, bool isMatMul, int bits, int64_t wantedBlock = 0);

}  // namespace minnow::impl::quantizer
