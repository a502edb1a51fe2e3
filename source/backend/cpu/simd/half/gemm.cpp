// The half-precision GEMM microkernel: fp16 on Armv8.2, and the bf16 dot product on AVX-512. It is gemm_tiles.hpp with
// two values in each lane. HalfGemm in gemm/float_gemm.cpp calls it.

#include "backend/cpu/simd/gemm_tiles.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {
namespace {

/// The arithmetic for gemm_tiles.hpp in which each 32-bit lane holds the operands of two adjacent k.
struct Pairs {
    MINNOW_INLINE static Floats broadcast(const float* a) { return fromBits(Ints{} + loadAs<int32_t>(a)); }

#if defined(__aarch64__)
    static constexpr bool kIsFp16 = true;
    using Acc = float16x8_t;
    template <int Lane>
    MINNOW_INLINE static Floats broadcastLane(Floats a) {
        return vdupq_laneq_f32(a, Lane);
    }
    MINNOW_INLINE static Acc multiplyAdd(Acc sum, Floats a, Floats b) {
        return vfmaq_f16(sum, vreinterpretq_f16_f32(a), vreinterpretq_f16_f32(b));
    }
    MINNOW_INLINE static Floats total(Acc sum) {
        return vpaddq_f32(vcvt_f32_f16(vget_low_f16(sum)), vcvt_high_f32_f16(sum));
    }
    MINNOW_INLINE static auto toHalves(Floats x) { return vcvt_f16_f32(x); }
#else
    static constexpr bool kIsFp16 = false;
    using Acc = Floats;
    MINNOW_INLINE static Acc multiplyAdd(Acc sum, Floats a, Floats b) {
        return _mm512_dpbf16_ps(sum, __builtin_bit_cast(__m512bh, a), __builtin_bit_cast(__m512bh, b));
    }
    MINNOW_INLINE static Floats total(Acc sum) { return sum; }
    MINNOW_INLINE static auto toHalves(Floats x) { return _mm512_cvtneps_pbh(x); }
#endif
};

void convert(const float* from, uint16_t* to, int64_t count) {
    forEachVector(count, [&](int64_t first, auto lanes) MINNOW_LAMBDA {
        const auto halves = Pairs::toHalves(lanes.load(from + first));
        if (first + kLanes <= count) {
            __builtin_memcpy(to + first, &halves, sizeof halves);
        } else {
            __builtin_memcpy(to + first, &halves, (count - first) * sizeof(uint16_t));
        }
    });
}

}  // namespace

const HalfKernels kHalfKernels{convert, panel<Pairs>, Pairs::kIsFp16};

}  // namespace minnow::impl::cpu::MINNOW_ISA
