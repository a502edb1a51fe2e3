// Sort keys, by which ArgReduce and TopK compare floats as integers.

#pragma once

#include "backend/cpu/microkernels/indexing.hpp"
#include "backend/cpu/simd/loads.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {

/// This is the key of a NaN. Every other key lies between it and its negative.
constexpr int32_t kNanKey = 0x7f800001;

/// Returns the keys of x, or those of -x where `flip` is -1 and not 0.
MINNOW_INLINE Ints keysOf(Floats x, int32_t flip = 0) {
    const Ints magnitude = bitsOf(x) & INT32_MAX;
    const Ints sign = (bitsOf(x) >> 31) ^ flip;
    return magnitude >= kNanKey ? kNanKey + Ints{} : (magnitude ^ sign) - sign;
}

MINNOW_INLINE Ints loadKeys(const int32_t* from) { return loadAs<Ints>(from); }
MINNOW_INLINE void storeKeys(int32_t* to, Ints keys) { __builtin_memcpy(to, &keys, sizeof keys); }
MINNOW_INLINE Ints largerKeys(Ints a, Ints b) { return a > b ? a : b; }

// These belong to the IndexingKernels, and lie in files of their own.
void topK(const TopKLine& line);
extern const CastTable kCasts;

}  // namespace minnow::impl::cpu::MINNOW_ISA
