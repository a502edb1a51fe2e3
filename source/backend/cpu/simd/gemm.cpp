// The fp32 GEMM microkernel, which is gemm_tiles.hpp with plain FMAs, and the loop that measures a core's peak rate.

#include "backend/cpu/simd/gemm_tiles.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {
namespace {

struct Fp32Math {
    using Acc = Floats;
    MINNOW_INLINE static Floats broadcast(const float* a) { return splat(*a); }
    template <int Lane>
    MINNOW_INLINE static Floats broadcastLane(Floats a) {
        return splat(a[Lane]);
    }
    MINNOW_INLINE static Acc multiplyAdd(Acc sum, Floats a, Floats b) { return sum + a * b; }
    MINNOW_INLINE static Floats total(Acc sum) { return sum; }
};

}  // namespace

void gemm(const GemmBlock& block) { panel<Fp32Math>(block); }

double fmaLoop(int64_t iterations) {
    constexpr int kAccumulators = kRegisters - 4;
    volatile float unknown = 0.5F;
    const Floats factor = splat(unknown);
    Floats acc[kAccumulators];
    MINNOW_UNROLL
    for (Floats& sum : acc) sum = splat(unknown);
    for (int64_t round = 0; round < iterations; ++round) {
        MINNOW_UNROLL
        for (Floats& sum : acc) sum = sum * factor + factor;
    }
    MINNOW_UNROLL
    for (const Floats& sum : acc) unknown = sum[0] + sum[kLanes - 1];
    return 2.0 * kLanes * kAccumulators * static_cast<double>(iterations);
}

}  // namespace minnow::impl::cpu::MINNOW_ISA
