// Loads vectors of floats from the offsets that a table gives. Resampling and copies by a table are built on this.
// x86's gather instructions are not used, since on most of its cores they are slower than separate loads.

#pragma once

#include <utility>

#include "backend/cpu/simd/vec.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {

using Offsets = Vec<uint32_t>;

MINNOW_INLINE bool isAllZero(Offsets x) {
#if defined(__AVX512F__)
    return _mm512_test_epi32_mask(__builtin_bit_cast(__m512i, x), __builtin_bit_cast(__m512i, x)) == 0;
#elif defined(__AVX2__)
    return _mm256_testz_si256(__builtin_bit_cast(__m256i, x), __builtin_bit_cast(__m256i, x)) != 0;
#else
    const auto halves = __builtin_bit_cast(Vec<uint64_t, 2>, x);
    return (halves[0] | halves[1]) == 0;
#endif
}

/// Returns whether one permutation can pick all the offsets from the two vectors that start at the first, as it can in
/// upsampling. Those vectors must end by `lastOffset`.
MINNOW_INLINE bool areClose(const int32_t* offsets, int64_t lastOffset) {
    return kLanes > 4 && int64_t{offsets[0]} + 2 * kLanes - 1 <= lastOffset &&
           isAllZero((loadAs<Offsets>(offsets) - static_cast<uint32_t>(offsets[0])) / (2 * kLanes));
}

template <class T, int... Lane>
MINNOW_INLINE Floats loadEach(const float* x, const int32_t* offsets, std::integer_sequence<int, Lane...> /*lanes*/) {
    return __builtin_bit_cast(Floats, Vec<T, sizeof...(Lane)>{loadAs<T>(x + offsets[Lane])...});
}

/// Returns x[offsets[lane]] in each lane. It may read any float between an offset and x[lastOffset].
MINNOW_INLINE Floats lookUpFloats(const float* x, const int32_t* offsets, [[maybe_unused]] int64_t lastOffset) {
#if defined(__AVX2__)
    if (areClose(offsets, lastOffset)) {
        const auto apart = __builtin_bit_cast(Vec<long long, kLanes / 2>, loadAs<Ints>(offsets) - offsets[0]);
        const Floats low = load(x + offsets[0]);
        const Floats high = load(x + offsets[0] + kLanes);
#if defined(__AVX512F__)
        return _mm512_permutex2var_ps(low, apart, high);
#else
        return _mm256_blendv_ps(_mm256_permutevar8x32_ps(low, apart), _mm256_permutevar8x32_ps(high, apart),
                                _mm256_castsi256_ps(_mm256_slli_epi32(apart, 28)));
#endif
    }
#endif
    return loadEach<float>(x, offsets, std::make_integer_sequence<int, kLanes>());
}

struct FloatPairs {
    Floats first;
    Floats second;
};

template <int... Lane>
MINNOW_INLINE FloatPairs unzipped(Floats low, Floats high, std::integer_sequence<int, Lane...> /*lanes*/) {
    return {__builtin_shufflevector(low, high, (2 * Lane)...), __builtin_shufflevector(low, high, (2 * Lane + 1)...)};
}

/// Looks up two vectors. Away from the edges, consecutive taps are neighbours in memory, which one load fetches
/// together.
MINNOW_INLINE FloatPairs lookUpPairs(const float* x, const int32_t* first, const int32_t* second, int64_t lastOffset) {
    if (areClose(first, lastOffset) || !isAllZero(loadAs<Offsets>(second) - loadAs<Offsets>(first) - 1))
        return {lookUpFloats(x, first, lastOffset), lookUpFloats(x, second, lastOffset)};
    constexpr auto kHalf = std::make_integer_sequence<int, kLanes / 2>();
    return unzipped(loadEach<double>(x, first, kHalf), loadEach<double>(x, first + kLanes / 2, kHalf),
                    std::make_integer_sequence<int, kLanes>());
}

/// Calls body(first) for stretches of `Width` that cover [0, count), which is no shorter than one. The last stretch may
/// overlap the one before it, so that none needs a mask.
template <int64_t Width, class Body>
MINNOW_INLINE void forEachStretch(int64_t count, Body body, int64_t first = 0) {
    for (; first < count; first += Width) body(minOf(first, count - Width));
}

}  // namespace minnow::impl::cpu::MINNOW_ISA
