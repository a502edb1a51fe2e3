// The microkernels for max and sum pooling over few channels, whose vectors run along the row. A pool is separable, so
// they take a window's rows first and then its columns. PoolLines has their contract.

#include <utility>

#include "backend/cpu/simd/conv.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {
namespace {

struct EvenTaps {
    int64_t count;
    int64_t stride;
};

/// Computes y[i] = reduce_s reduce_r x[s * outer.stride + r * inner.stride + i] for Vectors vectors.
template <class Op, int Vectors, class L>
MINNOW_INLINE void reduceTaps(const float* x, EvenTaps outer, EvenTaps inner, float* y, L lanes) {
    Floats acc[Vectors];
    MINNOW_UNROLL
    for (Floats& result : acc) result = splat(Op::kStart);
    for (int64_t s = 0; s < outer.count; ++s, x += outer.stride) {
        const float* from = x;
        for (int64_t r = 0; r < inner.count; ++r, from += inner.stride) {
            MINNOW_UNROLL
            for (int v = 0; v < Vectors; ++v) acc[v] = Op::combine(acc[v], lanes.load(from + v * kLanes), Floats{});
        }
    }
    MINNOW_UNROLL
    for (int v = 0; v < Vectors; ++v) lanes.store(y + v * kLanes, acc[v]);
}

/// Does the same for `count` floats. A last group of vectors overlaps the one before it.
template <class Op, int Vectors = 4>
MINNOW_INLINE void reduceLine(const float* x, EvenTaps outer, EvenTaps inner, float* y, int64_t count) {
    constexpr int64_t kWidth = Vectors * kLanes;
    if (count >= kWidth) {
        for (int64_t i = 0; i < count; i += kWidth) {
            const int64_t at = minOf(i, count - kWidth);
            reduceTaps<Op, Vectors>(x + at, outer, inner, y + at, AllLanes());
        }
    } else if constexpr (Vectors > 1) {
        reduceLine<Op, Vectors / 2>(x, outer, inner, y, count);
    } else if (count > 0) {
        reduceTaps<Op, 1>(x, outer, inner, y, Lanes(count));
    }
}

template <int... Lane>
MINNOW_INLINE Floats loadEvens(const float* from, std::integer_sequence<int, Lane...> /*lanes*/) {
    return __builtin_shufflevector(load(from), load(from + kLanes), (2 * Lane)...);
}

template <class Op>
void poolLines(const PoolLines pool) {
    const int64_t channels = pool.channels;
    float* const padded = pool.scratch;
    // This has the result of a window at every column, of which the stride then picks some.
    float* const everywhere = padded + (pool.length + kLanes - 1) / kLanes * kLanes;
    for (int64_t i = 0; i < pool.first; i += kLanes) store(padded + i, splat(Op::kStart));
    for (int64_t i = pool.first + pool.inside; i < pool.length; i += kLanes) store(padded + i, splat(Op::kStart));
    float* y = pool.y;
    for (const PoolLines::Line* line = pool.lines; line != pool.lines + pool.lineCount; ++line) {
        reduceLine<Op>(pool.x + line->offset, {pool.slices, pool.sliceStride}, {line->rows, pool.rowStride},
                       padded + pool.first, pool.inside);
        reduceLine<Op>(padded, {1, 0}, {pool.kernel, pool.dilation * channels}, everywhere,
                       ((pool.pixels - 1) * pool.stride + 1) * channels);
        const float counted = pool.countedSlices * line->counted;
        const auto write = [&](float* to, Floats value, int64_t i, auto lanes) MINNOW_LAMBDA {
            lanes.store(to, pool.countedColumns ? value / (lanes.load(pool.countedColumns + i) * counted) : value);
        };
        if (pool.yStride == channels && (pool.stride == 1 || pool.stride * channels == 2)) {
            forEachVector(pool.pixels * channels, [&](int64_t i, auto lanes) MINNOW_LAMBDA {
                const auto all = std::make_integer_sequence<int, kLanes>();
                write(y + i, pool.stride == 1 ? load(everywhere + i) : loadEvens(everywhere + 2 * i, all), i, lanes);
            });
        } else {
            const Lanes lanes(channels);
            for (int64_t p = 0; p < pool.pixels; ++p)
                write(y + p * pool.yStride, load(everywhere + p * pool.stride * channels), p * channels, lanes);
        }
        y += pool.pixels * pool.yStride;
    }
}

}  // namespace

void maxPoolLines(const PoolLines& pool) { poolLines<MaxOfTaps>(pool); }
void sumPoolLines(const PoolLines& pool) { poolLines<SumOfTaps>(pool); }

}  // namespace minnow::impl::cpu::MINNOW_ISA
