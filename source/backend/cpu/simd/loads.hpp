// Loads a vector from floats that lie a stride apart, for the microkernels that read across rows.

#pragma once

#include "backend/cpu/simd/vec.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {

/// Loads up to a vector of the `count` floats that lie `stride` apart. The lanes beyond them hold any number.
MINNOW_INLINE Floats loadApart(const float* from, int64_t stride, int64_t count) {
    if (stride == 1) return Lanes(count).load(from);
    Floats x{};
    if (count < kLanes) {
        for (int lane = 0; lane < count; ++lane) x[lane] = from[lane * stride];
        return x;
    }
    MINNOW_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) x[lane] = from[lane * stride];
    return x;
}

}  // namespace minnow::impl::cpu::MINNOW_ISA
