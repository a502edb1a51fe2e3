// The microkernels of Resize, GridSample and RoiAlign: weighted sums of taps, with vectors along the channels or across
// the points, and the taps of a grid's coordinates.

#include "backend/cpu/microkernels/resample.hpp"

#include "backend/cpu/simd/maths.hpp"
#include "backend/cpu/simd/microkernel_table.hpp"
#include "backend/cpu/simd/table_lookup.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {
namespace {

// In these templates, `Taps` is the number of taps, or 0 if only the table knows it.

/// Computes `Count` vectors of `Width` channels of one point, from channel c on.
template <int Taps, int Width, int Count>
MINNOW_INLINE void sumChannels(const TapBlock& block, int64_t point, int64_t c) {
    using Channels = Vec<float, Width>;
    const TapTable& table = block.table;
    Channels sums[Count] = {};
    for (int64_t k = 0; k < (Taps > 0 ? Taps : table.taps); ++k) {
        const float* x = block.x + table.offsets[k * table.stride + point] + c;
        const float weight = table.weights[k * table.stride + point];
        MINNOW_UNROLL
        for (int v = 0; v < Count; ++v) sums[v] += weight * loadAs<Channels>(x + v * Width);
    }
    MINNOW_UNROLL
    for (int v = 0; v < Count; ++v)
        __builtin_memcpy(block.y + point * block.channels + c + v * Width, &sums[v], sizeof(Channels));
}

/// Takes the widest vector that the channels fill.
template <int Taps, int Width = kLanes>
void alongChannels(const TapBlock block) {
    if constexpr (Width > 1) {
        if (block.channels < Width) return alongChannels<Taps, Width / 2>(block);
    }
    for (int64_t point = 0; point < block.points; ++point) {
        int64_t c = 0;
        for (; Width == kLanes && c + 4 * Width <= block.channels; c += 4 * Width)
            sumChannels<Taps, Width, 4>(block, point, c);
        forEachStretch<Width>(
            block.channels, [&](int64_t first) MINNOW_LAMBDA { sumChannels<Taps, Width, 1>(block, point, first); }, c);
    }
}

template <int Taps>
void interpolateWith(const TapBlock block) {
    if (block.channels > 1 || block.points < kLanes) return alongChannels<Taps>(block);
    const TapTable& table = block.table;
    forEachStretch<kLanes>(block.points, [&](int64_t point) MINNOW_LAMBDA {
        Floats sum{};
        for (int64_t k = 0; k < (Taps > 0 ? Taps : table.taps); ++k) {
            const int64_t at = k * table.stride + point;
            sum += load(table.weights + at) * lookUpFloats(block.x, table.offsets + at, block.lastOffset);
        }
        store(block.y + point, sum);
    });
}

void interpolate(const TapBlock& block) {
    if (block.table.taps == 2) return interpolateWith<2>(block);
    return block.table.taps == 4 ? interpolateWith<4>(block) : interpolateWith<0>(block);
}

MINNOW_INLINE Floats nearest(Floats at, Rounding rounding) {
    switch (rounding) {
        case Rounding::HalfDown: return ceil(at - 0.5F);
        case Rounding::HalfUp: return floor(at + 0.5F);
        case Rounding::Down: return floor(at);
        case Rounding::Up: return ceil(at);
        default: return rint(at);
    }
}

/// Returns the weight of a tap at the distance d. The cubic kernel is Keys', with a = -0.75.
template <int Taps>
MINNOW_INLINE Floats weightAt(Floats d) {
    if (Taps == 1) return splat(1);
    if (Taps == 2) return atLeast(1 - d, Floats{});
    return d <= 1 ? (1.25F * d - 2.25F) * d * d + 1 : (d < 2 ? -0.75F * (((d - 5) * d + 8) * d - 4) : Floats{});
}

/// Brings a whole position into the axis, as its border says. Any float gives a valid index, even a NaN.
MINNOW_INLINE Ints indexOf(Floats position, const GridAxis& axis) {
    const auto size = static_cast<float>(axis.size);
    if (axis.border == Border::Reflect || axis.border == Border::Symmetric) {
        const float period = axis.border == Border::Symmetric ? 2 * size : (size > 1 ? 2 * size - 2 : 1);
        position -= floor(position / period) * period;
        position = atMost(position, (axis.border == Border::Symmetric ? period - 1 : period) - position);
    }
    const Ints index = __builtin_convertvector(position > 0 ? atMost(position, splat(2e9F)) : Floats{}, Ints);
    return index < axis.size - 1 ? index : Ints{} + (axis.size - 1);
}

template <int Taps>
void splitTaps(const GridAxis axis, int64_t points, const TapTable table) {
    const auto size = static_cast<float>(axis.size);
    const float scale = axis.alignsCorners ? (size - 1) / 2 : size / 2;
    const float shift = axis.alignsCorners ? 0 : 0.5F;
    for (int64_t point = 0; point < points; point += kLanes) {
        // The bound changes no value. It keeps the product out of a fused multiply-add, which would move a coordinate
        // that lies halfway between two positions.
        const Floats at = atMost((load(axis.coordinates + point) + 1) * scale, splat(__builtin_inff())) - shift;
        const Floats start = Taps == 1 ? nearest(at, axis.rounding) : floor(at);
        // The first tap comes last, since its results replace the taps that are split.
        MINNOW_UNROLL
        for (int k = Taps - 1; k >= 0; --k) {
            const int steps = k - (Taps - 1) / 2;
            const Floats position = start + static_cast<float>(steps);
            Floats weight = weightAt<Taps>(fabs(position - at));
            if (axis.border == Border::Zeros) weight = (position >= 0) & (position < size) ? weight : Floats{};
            const Ints offset = indexOf(position, axis) * axis.stride;
            const auto put = [&](int64_t tap, Ints offsets, Floats weights) MINNOW_LAMBDA {
                __builtin_memcpy(table.offsets + tap * table.stride + point, &offsets, sizeof offsets);
                store(table.weights + tap * table.stride + point, weights);
            };
            if (table.taps == 0) put(k, offset, weight);
            for (int64_t t = 0; t < table.taps; ++t) {
                put(k * table.taps + t, loadAs<Ints>(table.offsets + t * table.stride + point) + offset,
                    load(table.weights + t * table.stride + point) * weight);
            }
        }
    }
}

void addGridAxis(const GridAxis& axis, int64_t points, TapTable& table) {
    (axis.taps == 1 ? splitTaps<1> : (axis.taps == 2 ? splitTaps<2> : splitTaps<4>))(axis, points, table);
    table.taps = (table.taps > 0 ? table.taps : 1) * axis.taps;
}

}  // namespace

const ResampleKernels kResampleKernels{interpolate, addGridAxis};

}  // namespace minnow::impl::cpu::MINNOW_ISA
