#pragma once

#include "backend/cpu/kernel.hpp"
#include "core/ops/quantized_matrix.hpp"

namespace minnow::impl::cpu {

/// Each tensor that comes from a Dequantize of bytes stays in unsigned bytes, and its readers dequantize it. The
/// prologue of a Conv, MatMul or Pool is then that one step, which makes it an integer kernel. A max pool of bytes has
/// their type.
Schedule keptInInt8(Schedule schedule);

/// Whether the integer kernels take these weights. No sum then leaves an int32.
inline bool suitsInt8Gemm(const QuantizedMatrix& weights) {
    return weights.bits() == 8 && weights.blocks() == 1 && weights.depth() <= 1 << 15;
}

inline bool readsInt8(const Region& region) { return !region.inputs[0].prologue.steps.empty(); }

/// The grid of such an input in this run.
QuantParams quantParamsOf(const Input& input, Addresses addresses);

}  // namespace minnow::impl::cpu
