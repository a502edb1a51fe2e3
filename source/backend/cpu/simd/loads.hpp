// Loads of a vector from elements that are not contiguous floats: those that lie a stride apart, and fp16.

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
