#include "backend/cpu/simd/entries.hpp"
#include "backend/cpu/simd/maths.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {
namespace {

/// Any window, one pixel at a time. combine(sum, x, weights) takes in one cell.
template <class Combine>
MINNOW_INLINE void slide(const WindowRow& row, float start, Combine combine) {
    for (int64_t pixel = 0; pixel < row.pixels; ++pixel) {
        const int64_t left = row.left + pixel * row.stride;
        int64_t first = 0;
        int64_t end = row.kernel;
        while (first < end && left + first * row.dilation < 0) ++first;
        while (first < end && left + (end - 1) * row.dilation >= row.width) --end;
        const int64_t step = row.dilation * row.pixelStride;
        forEachVector(row.channels, [&](int64_t channel, auto lanes) {
            Floats sum = splat(start);
            for (int64_t r = 0; r < row.rows; ++r) {
                const float* x = row.x + r * row.rowStride + left * row.pixelStride + channel;
                const int64_t weights = channel / kLanes * row.weightStride + r * row.kernel * kLanes;
                for (int64_t k = first; k < end; ++k)
                    sum = combine(sum, lanes.load(x + k * step), weights + k * kLanes);
            }
            lanes.store(row.y + pixel * row.yStride + channel, ColumnTail(row.tail, channel, lanes)(sum, pixel));
        });
    }
}

constexpr int kStripPixels = 7;

/// Neighbouring outputs at once: each input is loaded once for all the windows that hold it.
template <int Kernel, int Stride, bool AtEdge>
void strip(const WindowRow& given, int64_t pixel) {
    constexpr int kSpan = (kStripPixels - 1) * Stride + Kernel;
    const WindowRow row = given;  // A copy, which no store can alias.
    const int64_t left = row.left + pixel * Stride;
    forEachVector(row.channels, [&](int64_t channel, auto lanes) __attribute__((always_inline)) {
        Floats sums[kStripPixels] = {};
        const float* weights = row.weights + channel / kLanes * row.weightStride;
        for (int64_t r = 0; r < row.rows; ++r, weights += Kernel * kLanes) {
            Floats w[Kernel];
            MINNOW_UNROLL
            for (int k = 0; k < Kernel; ++k) w[k] = load(weights + k * kLanes);
            const float* x = row.x + r * row.rowStride + left * row.pixelStride + channel;
            MINNOW_UNROLL
            for (int i = 0; i < kSpan; ++i, x += row.pixelStride) {
                if (AtEdge && static_cast<uint64_t>(left + i) >= static_cast<uint64_t>(row.width)) continue;
                const Floats value = lanes.load(x);
                MINNOW_UNROLL
                for (int p = 0; p < kStripPixels; ++p) {
                    if (const int k = i - p * Stride; k >= 0 && k < Kernel) sums[p] += value * w[k];
                }
            }
        }
        const ColumnTail tail(row.tail, channel, lanes);
        float* y = row.y + pixel * row.yStride + channel;
        MINNOW_UNROLL
        for (int p = 0; p < kStripPixels; ++p, y += row.yStride) {
            if (!AtEdge || pixel + p < row.pixels) lanes.store(y, tail(sums[p], pixel + p));
        }
    });
}

template <int Kernel, int Stride>
bool tryStrips(const WindowRow& row) {
    if (row.kernel != Kernel || row.stride != Stride || row.dilation != 1) return false;
    for (int64_t pixel = 0; pixel < row.pixels; pixel += kStripPixels) {
        const int64_t left = row.left + pixel * Stride;
        const int64_t right = left + (kStripPixels - 1) * Stride + Kernel;
        if (left < 0 || right > row.width || pixel + kStripPixels > row.pixels) {
            strip<Kernel, Stride, true>(row, pixel);
        } else {
            strip<Kernel, Stride, false>(row, pixel);
        }
    }
    return true;
}

}  // namespace

void depthwise(const WindowRow& row) {
    if (tryStrips<3, 1>(row) || tryStrips<3, 2>(row) || tryStrips<5, 1>(row) || tryStrips<5, 2>(row) ||
        tryStrips<7, 1>(row)) {
        return;
    }
    slide(row, 0, [&](Floats sum, Floats x, int64_t weights) { return sum + x * load(row.weights + weights); });
}

void maxPool(const WindowRow& row) {
    slide(row, -__builtin_inff(), [](Floats most, Floats x, int64_t /*weights*/) { return maximum(most, x); });
}

void sumPool(const WindowRow& row) {
    slide(row, 0, [](Floats sum, Floats x, int64_t /*weights*/) { return sum + x; });
}

}  // namespace minnow::impl::cpu::MINNOW_ISA
