// Lowers Quantize and Dequantize, per tensor, per channel or blockwise, for every importer. There are no quantized ops:
// an int8 op is its float form between these two, where the backends recognize it.

#pragma once

#include "converter/lowering/composite.hpp"
#include "core/tensor/quant_params.hpp"

namespace minnow::impl::converter {

/// These are a tensor's quantization parameters as values of a graph. The scale is always set. The zero point has the
/// quantized type, and is 0 if absent. Both are single values (per tensor), or lists with one entry for each position
/// on `axis` (per channel). With a `block`, they have the tensor's shape, except for one entry to each block on `axis`.
struct TensorQuantParams : QuantParamsOf<std::optional<Var>> {
    // NOLINTNEXTLINE(google-explicit-constructor): callers pass `{scale}`
    TensorQuantParams(Var scale, std::optional<Var> zeroPoint = {}, int64_t axis = 1, int64_t block = 0)
        : QuantParamsOf{scale, zeroPoint}, axis(axis), block(block) {}

    int64_t axis;
    int64_t block;
};

/// Quantizes x to `type`. It rounds ties to even, and saturates at the type's range.
Var quantize(Var x, const TensorQuantParams& params, DataType type);
/// Dequantizes to float32. A constant of 8 or 4 bits becomes QuantizedWeights, and is not expanded.
Var dequantize(Var quants, const TensorQuantParams& params);

}  // namespace minnow::impl::converter
