// Loads fp16 values as floats, for the microkernels that read fp16 weights or an fp16 KV cache in place.

#pragma once

#include "backend/cpu/simd/vec.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {

MINNOW_INLINE Floats loadHalves(const std::byte* from) {
#if defined(__AVX512F__)
    return _mm512_maskz_cvtph_ps(UINT16_MAX, loadAs<__m256i>(from));
#elif defined(__AVX2__)
    return _mm256_cvtph_ps(loadAs<__m128i>(from));
#elif defined(__aarch64__)
    return vcvt_f32_f16(loadAs<float16x4_t>(from));
#else
    const auto halves = __builtin_convertvector(loadAs<Vec<int16_t> >(from), Ints);
    const Ints isSpecial = (halves & 0x7c00) == 0x7c00;
    return fromBits((halves & INT32_MIN) | (halves & 0x7fff) << 13 | (isSpecial & 0x7f800000)) * 0x1p112F;
#endif
}

/// Converts the fp16 values in the lower halves of the lanes to to[0], and those in the upper halves to to[1].
MINNOW_INLINE void splitHalves(Floats words, Floats* to) {
#if defined(__AVX512F__)
    const Ints first = (kLaneNumbers * 4 & 31) + (kLaneNumbers >> 3);
    const __m512i sorted = _mm512_maskz_permutexvar_epi16(
        UINT32_MAX, __builtin_bit_cast(__m512i, first | (first + 2) << 16), _mm512_castps_si512(words));
    const __m256i halves[] = {_mm512_maskz_extracti64x4_epi64(UINT8_MAX, sorted, 0),
                              _mm512_maskz_extracti64x4_epi64(UINT8_MAX, sorted, 1)};
#elif defined(__AVX2__)
    const __m128i order = _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
    const __m256i sorted =
        _mm256_permute4x64_epi64(_mm256_shuffle_epi8(_mm256_castps_si256(words), _mm256_set_m128i(order, order)), 0xd8);
    const __m128i halves[] = {_mm256_castsi256_si128(sorted), _mm256_extracti128_si256(sorted, 1)};
#else
    const Vec<int16_t> halves[] = {__builtin_convertvector(bitsOf(words), Vec<int16_t>),
                                   __builtin_convertvector(bitsOf(words) >> 16, Vec<int16_t>)};
#endif
    to[0] = loadHalves(reinterpret_cast<const std::byte*>(&halves[0]));
    to[1] = loadHalves(reinterpret_cast<const std::byte*>(&halves[1]));
}

}  // namespace minnow::impl::cpu::MINNOW_ISA
