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

}  // namespace minnow::impl::cpu::MINNOW_ISA
