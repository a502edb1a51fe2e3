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

#if defined(__AVX512F__)
    // In a step over two values of k, the even lanes multiply by the first and the odd lanes by the second. One
    // accumulator has each lane's own column, and another that of its neighbour.
    struct PairWeights {
        Floats own;
        Floats neighbours;
    };
    MINNOW_INLINE static Floats broadcastPair(const float* a) {
        return __builtin_bit_cast(Floats, Vec<uint64_t, kLanes / 2>{} + loadAs<uint64_t>(a));
    }
    MINNOW_INLINE static PairWeights pairWeights(Floats first, Floats second) {
        return {__builtin_shufflevector(first, second, 0, 17, 2, 19, 4, 21, 6, 23, 8, 25, 10, 27, 12, 29, 14, 31),
                __builtin_shufflevector(first, second, 1, 16, 3, 18, 5, 20, 7, 22, 9, 24, 11, 26, 13, 28, 15, 30)};
    }
    MINNOW_INLINE static Floats swapPairs(Floats x) {
        return __builtin_shufflevector(x, x, 1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14);
    }
#endif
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
