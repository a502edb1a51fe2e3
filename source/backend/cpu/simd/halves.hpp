// Loads fp16 values as floats, for the microkernels that read fp16 weights or an fp16 KV cache in place.

#pragma once

#include <utility>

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
#if defined(__AVX2__) && !defined(__AVX512F__)
    // GCC would take twice as many instructions for the general form.
    const __m128i order = _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
    const auto sorted = __builtin_bit_cast(
        Vec<uint16_t, 16>, _mm256_permute4x64_epi64(
                               _mm256_shuffle_epi8(_mm256_castps_si256(words), _mm256_set_m128i(order, order)), 0xd8));
#else
    const auto pairs = __builtin_bit_cast(Vec<uint16_t, 2 * kLanes>, words);
    const auto sorted = [&]<int... I>(std::integer_sequence<int, I...>) MINNOW_LAMBDA {
        return __builtin_shufflevector(pairs, pairs, (2 * I)..., (2 * I + 1)...);
    }(std::make_integer_sequence<int, kLanes>());
#endif
    [&]<int... I>(std::integer_sequence<int, I...>) MINNOW_LAMBDA {
        const auto lower = __builtin_shufflevector(sorted, sorted, I...);
        const auto upper = __builtin_shufflevector(sorted, sorted, (kLanes + I)...);
        to[0] = loadHalves(reinterpret_cast<const std::byte*>(&lower));
        to[1] = loadHalves(reinterpret_cast<const std::byte*>(&upper));
    }(std::make_integer_sequence<int, kLanes>());
}

}  // namespace minnow::impl::cpu::MINNOW_ISA
