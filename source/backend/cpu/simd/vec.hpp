// The portable SIMD layer under all microkernels: the widest float vector of the instruction set, masked loads and
// stores, and post-ops. Each file of simd/ is compiled once for each instruction set, in the namespace that MINNOW_ISA
// names.

#pragma once

#include <cstdint>

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__ARM_NEON)
#include <arm_neon.h>
#endif

#include "backend/cpu/microkernels.hpp"

#define MINNOW_INLINE [[gnu::always_inline]] inline
#define MINNOW_LAMBDA __attribute__((always_inline))
#define MINNOW_UNROLL _Pragma("GCC unroll 32")

namespace minnow::impl::cpu::MINNOW_ISA {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
constexpr int kRegisters = 32;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
constexpr int kRegisters = 16;
#elif defined(__aarch64__)
constexpr int kLanes = 4;
constexpr int kRegisters = 32;
#else
constexpr int kLanes = 4;
constexpr int kRegisters = 16;
#endif

template <class T, int N>
struct VecOf {
    using Type [[gnu::vector_size(N * sizeof(T))]] = T;
};
template <class T, int N = kLanes>
using Vec = VecOf<T, N>::Type;
using Floats = Vec<float>;
using Ints = Vec<int32_t>;

#if defined(__AVX512F__)
constexpr Ints kLaneNumbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
#elif defined(__AVX2__)
constexpr Ints kLaneNumbers{0, 1, 2, 3, 4, 5, 6, 7};
#else
constexpr Ints kLaneNumbers{0, 1, 2, 3};
#endif

MINNOW_INLINE constexpr int64_t minOf(int64_t a, int64_t b) { return a < b ? a : b; }

MINNOW_INLINE bool isWithin(int64_t at, int64_t size) {
    return static_cast<uint64_t>(at) < static_cast<uint64_t>(size);
}
MINNOW_INLINE Floats splat(float x) { return x - Floats{}; }
MINNOW_INLINE Ints bitsOf(Floats x) { return __builtin_bit_cast(Ints, x); }
MINNOW_INLINE Floats fromBits(Ints x) { return __builtin_bit_cast(Floats, x); }

template <class T>
MINNOW_INLINE T loadAs(const void* from) {
    T value;
    __builtin_memcpy(&value, from, sizeof value);
    return value;
}
MINNOW_INLINE Floats load(const float* from) { return loadAs<Floats>(from); }
MINNOW_INLINE void store(float* to, Floats v) { __builtin_memcpy(to, &v, sizeof v); }

/// Masked access to the first `count` lanes of a vector. A load gives 0 in the other lanes, and neither a load nor a
/// store touches their memory.
class Lanes {
public:
#if defined(__AVX512F__)
    MINNOW_INLINE explicit Lanes(int64_t count) : mask_((1U << minOf(count, kLanes)) - 1) {}
    MINNOW_INLINE Floats load(const float* from) const { return _mm512_maskz_loadu_ps(mask_, from); }
    MINNOW_INLINE void store(float* to, Floats v) const { _mm512_mask_storeu_ps(to, mask_, v); }

private:
    __mmask16 mask_;
#else
    MINNOW_INLINE explicit Lanes(int64_t count) : count_(static_cast<int>(minOf(count, kLanes))) {}

    MINNOW_INLINE Floats load(const float* from) const {
        if (count_ == kLanes) [[likely]]
            return MINNOW_ISA::load(from);
#if defined(__AVX2__)
        return _mm256_maskload_ps(from, mask());
#else
        return Floats{from[0], count_ > 1 ? from[1] : 0, count_ > 2 ? from[2] : 0, 0};
#endif
    }

    MINNOW_INLINE void store(float* to, Floats v) const {
        if (count_ == kLanes) [[likely]]
            return MINNOW_ISA::store(to, v);
#if defined(__AVX2__)
        // These partial stores avoid a masked store, which is several times slower on AMD's cores.
        __m128 part = _mm256_castps256_ps128(v);
        if ((count_ & 4) != 0) {
            _mm_storeu_ps(to, part);
            part = _mm256_extractf128_ps(v, 1);
        }
        if ((count_ & 2) != 0) {
            _mm_storeu_si64(to + (count_ & 4), _mm_castps_si128(part));
            part = _mm_movehl_ps(part, part);
        }
        if ((count_ & 1) != 0) _mm_store_ss(to + (count_ & 6), part);
#else
        to[0] = v[0];
        if (count_ > 1) to[1] = v[1];
        if (count_ > 2) to[2] = v[2];
#endif
    }

private:
#if defined(__AVX2__)
    MINNOW_INLINE __m256i mask() const { return __builtin_bit_cast(__m256i, kLaneNumbers < count_); }
#endif

    int count_;
#endif
};

/// Has the interface of Lanes, for a whole vector.
struct AllLanes {
    MINNOW_INLINE static Floats load(const float* from) { return MINNOW_ISA::load(from); }
    MINNOW_INLINE static void store(float* to, Floats v) { MINNOW_ISA::store(to, v); }
};

/// Calls body(first, lanes) for each vector of `count` floats.
template <class Body>
MINNOW_INLINE void forEachVector(int64_t count, Body body) {
    int64_t first = 0;
    for (; first + kLanes <= count; first += kLanes) body(first, AllLanes());
    if (first < count) body(first, Lanes(count - first));
}

// atLeast and atMost keep a NaN in x.
#if defined(__aarch64__)
MINNOW_INLINE Floats atLeast(Floats x, Floats low) { return vmaxq_f32(x, low); }
MINNOW_INLINE Floats atMost(Floats x, Floats high) { return vminq_f32(x, high); }
#elif defined(__AVX512F__)
MINNOW_INLINE Floats atLeast(Floats x, Floats low) { return _mm512_maskz_max_ps(UINT16_MAX, low, x); }
MINNOW_INLINE Floats atMost(Floats x, Floats high) { return _mm512_maskz_min_ps(UINT16_MAX, high, x); }
#elif defined(__AVX2__)
MINNOW_INLINE Floats atLeast(Floats x, Floats low) { return _mm256_max_ps(low, x); }
MINNOW_INLINE Floats atMost(Floats x, Floats high) { return _mm256_min_ps(high, x); }
#else
MINNOW_INLINE Floats atLeast(Floats x, Floats low) { return low > x ? low : x; }
MINNOW_INLINE Floats atMost(Floats x, Floats high) { return high < x ? high : x; }
#endif
MINNOW_INLINE Floats clamp(Floats x, Floats low, Floats high) { return atMost(atLeast(x, low), high); }

MINNOW_INLINE Floats prelu(Floats x, const float* slopes, int64_t step, auto lanes) {
    return x < 0 ? x * (step == 0 ? splat(*slopes) : lanes.load(slopes)) : x;
}

/// Applies a PostOps to the vectors that start at one column, row by row.
template <class L>
class ColumnPostOps {
public:
    MINNOW_INLINE ColumnPostOps(const PostOps& postOps, int64_t column, L lanes)
        : lanes_(lanes),
          bias_(postOps.bias ? lanes.load(postOps.bias + column) : splat(-0.0F)),
          low_(splat(postOps.low)),
          high_(splat(postOps.high)),
          residual_(postOps.residual ? postOps.residual + column : nullptr),
          residualStride_(postOps.residualStride),
          slopes_(postOps.slopes ? postOps.slopes + column * postOps.slopeStep : nullptr),
          slopeStep_(postOps.slopeStep) {}

    MINNOW_INLINE Floats operator()(Floats sum, int64_t row) const {
        sum += bias_;
        if (residual_) sum += lanes_.load(residual_ + row * residualStride_);
        return slopes_ ? prelu(sum, slopes_, slopeStep_, lanes_) : clamp(sum, low_, high_);
    }

private:
    L lanes_;
    Floats bias_;
    Floats low_;
    Floats high_;
    const float* residual_;
    int64_t residualStride_;
    const float* slopes_;
    int64_t slopeStep_;
};

}  // namespace minnow::impl::cpu::MINNOW_ISA
