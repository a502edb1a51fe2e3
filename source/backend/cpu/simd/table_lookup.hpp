// Loads a vector of floats from the offsets that a table gives. Resampling and copies by a table are built on this.

#pragma once

#include "backend/cpu/simd/vec.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {

/// Returns x[offsets[lane]] in each lane. Where the offsets lie close together, as in upsampling, two loads and a
/// permutation replace the gather. Those loads stop at x[lastOffset].
MINNOW_INLINE Floats lookUpFloats(const float* x, const int32_t* offsets, [[maybe_unused]] int64_t lastOffset) {
#if defined(__AVX2__)
    const auto at = loadAs<Vec<uint32_t>>(offsets);
    const int64_t first = offsets[0];
    const bool fits = first + 2 * kLanes - 1 <= lastOffset;
#if defined(__AVX512F__)
    const auto apart = __builtin_bit_cast(__m512i, at - static_cast<uint32_t>(first));
    if (fits && _mm512_test_epi32_mask(apart, _mm512_set1_epi32(-2 * kLanes)) == 0)
        return _mm512_permutex2var_ps(load(x + first), apart, load(x + first + kLanes));
    return _mm512_mask_i32gather_ps(Floats{}, UINT16_MAX, __builtin_bit_cast(__m512i, at), x, sizeof(float));
#else
    const auto apart = __builtin_bit_cast(__m256i, at - static_cast<uint32_t>(first));
    if (fits && _mm256_testz_si256(apart, _mm256_set1_epi32(-2 * kLanes)) != 0) {
        return _mm256_blendv_ps(_mm256_permutevar8x32_ps(load(x + first), apart),
                                _mm256_permutevar8x32_ps(load(x + first + kLanes), apart),
                                _mm256_castsi256_ps(_mm256_slli_epi32(apart, 28)));
    }
    return _mm256_mask_i32gather_ps(Floats{}, x, __builtin_bit_cast(__m256i, at), fromBits(Ints{} - 1), sizeof(float));
#endif
#else
    return Floats{x[offsets[0]], x[offsets[1]], x[offsets[2]], x[offsets[3]]};
#endif
}

/// Calls body(first) for stretches of `Width` that cover [0, count), which is no shorter than one. The last stretch may
/// overlap the one before it, so that none needs a mask.
template <int64_t Width, class Body>
MINNOW_INLINE void forEachStretch(int64_t count, Body body, int64_t first = 0) {
    for (; first < count; first += Width) body(minOf(first, count - Width));
}

}  // namespace minnow::impl::cpu::MINNOW_ISA
