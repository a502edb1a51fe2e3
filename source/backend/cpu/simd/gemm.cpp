// The fp32 GEMM microkernel, which is gemm_tiles.hpp with plain FMAs, and the loop that measures a core's peak rate.

#include "backend/cpu/simd/tiles.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {
namespace {

struct Wide {
    using Sum = Floats;
    MINNOW_INLINE static Floats spread(const float* a) { return splat(*a); }
    template <int Lane>
    MINNOW_INLINE static Floats spreadLane(Floats a) {
        return splat(a[Lane]);
    }
    MINNOW_INLINE static Sum multiplyAdd(Sum sum, Floats a, Floats b) { return sum + a * b; }
    MINNOW_INLINE static Floats total(Sum sum) { return sum; }
};

}  // namespace

void gemm(const GemmBlock& block) { panel<Wide>(block); }

double spin(int64_t rounds) {
    constexpr int kSums = kRegisters - 4;
    volatile float unknown = 0.5F;
    const Floats factor = splat(unknown);
    Floats sums[kSums];
    MINNOW_UNROLL
    for (Floats& sum : sums) sum = splat(unknown);
    for (int64_t round = 0; round < rounds; ++round) {
        MINNOW_UNROLL
        for (Floats& sum : sums) sum = sum * factor + factor;
    }
    MINNOW_UNROLL
    for (const Floats& sum : sums) unknown = sum[0] + sum[kLanes - 1];
    return 2.0 * kLanes * kSums * static_cast<double>(rounds);
}

}  // namespace minnow::impl::cpu::MINNOW_ISA
