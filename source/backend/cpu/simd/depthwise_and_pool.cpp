// The float microkernels for depthwise convolution, max pooling and sum pooling. They vectorize over channels, and keep
// a strip of adjacent output pixels in registers. WindowRow has their contract.

#include "backend/cpu/simd/maths.hpp"
#include "backend/cpu/simd/microkernel_table.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {
namespace {

// Each of these says what a window does with a tap: acc = combine(acc, x, weight), where acc starts as kStart.
struct Weighted {
    static constexpr bool kHasWeights = true;
    static constexpr float kStart = 0;
    MINNOW_INLINE static Floats combine(Floats sum, Floats x, Floats weight) { return sum + x * weight; }
};

struct Maximum {
    static constexpr bool kHasWeights = false;
    static constexpr float kStart = -__builtin_inff();
    MINNOW_INLINE static Floats combine(Floats max, Floats x, Floats /*weight*/) { return maximum(max, x); }
};

struct Summed {
    static constexpr bool kHasWeights = false;
    static constexpr float kStart = 0;
    MINNOW_INLINE static Floats combine(Floats sum, Floats x, Floats /*weight*/) { return sum + x; }
};

template <class Op>
MINNOW_INLINE Floats weightAt(const WindowRow& row, int64_t channel, int64_t tap) {
    return Op::kHasWeights ? load(row.weights + channel / kLanes * row.weightStride + tap * kLanes) : Floats{};
}

constexpr int kStripPixels = 7;

/// Computes kStripPixels adjacent outputs. If Kernel and Stride are not 0, they are known at compile time, and each
/// input is loaded once for all the windows that hold it.
template <class Op, int Kernel, int Stride, bool AtEdge>
void strip(const WindowRow& given, int64_t pixel, int64_t firstChannel = 0) {
    const WindowRow row = given;  // The row is copied so that no store can alias it.
    const int64_t left = row.left + pixel * row.stride;
    const auto compute = [&](int64_t channel, auto lanes) MINNOW_LAMBDA {
        Floats acc[kStripPixels];
        MINNOW_UNROLL
        for (Floats& sum : acc) sum = splat(Op::kStart);
        for (int64_t r = 0; r < row.rows; ++r) {
            const float* x = row.x + r * row.rowStride + left * row.pixelStride + channel;
            if constexpr (Kernel > 0) {
                Floats w[Kernel];
                MINNOW_UNROLL
                for (int k = 0; k < Kernel; ++k) w[k] = weightAt<Op>(row, channel, r * Kernel + k);
                MINNOW_UNROLL
                for (int i = 0; i < (kStripPixels - 1) * Stride + Kernel; ++i, x += row.pixelStride) {
                    if (AtEdge && !isWithin(left + i, row.width)) continue;
                    const Floats value = lanes.load(x);
                    MINNOW_UNROLL
                    for (int p = 0; p < kStripPixels; ++p) {
                        if (const int k = i - p * Stride; k >= 0 && k < Kernel)
                            acc[p] = Op::combine(acc[p], value, w[k]);
                    }
                }
            }
            for (int64_t k = 0; Kernel == 0 && k < row.kernel; ++k) {
                const Floats w = weightAt<Op>(row, channel, r * row.kernel + k);
                MINNOW_UNROLL
                for (int p = 0; p < kStripPixels; ++p) {
                    const int64_t i = p * row.stride + k * row.dilation;
                    if (!AtEdge || isWithin(left + i, row.width))
                        acc[p] = Op::combine(acc[p], lanes.load(x + i * row.pixelStride), w);
                }
            }
        }
        const ColumnPostOps postOps(row.postOps, channel, lanes);
        float* y = row.y + pixel * row.yStride + channel;
        MINNOW_UNROLL
        for (int p = 0; p < kStripPixels; ++p, y += row.yStride) {
            if (!AtEdge || pixel + p < row.pixels) lanes.store(y, postOps(acc[p], pixel + p));
        }
    };
    int64_t channel = firstChannel;
    for (; channel + kLanes <= row.channels; channel += kLanes) compute(channel, AllLanes());
    if (channel == row.channels) return;
    // With four lanes a partial vector is rare and takes much code, so only the most general instance handles it.
    if constexpr (kLanes > 4 || (Kernel == 0 && AtEdge)) {
        compute(channel, Lanes(row.channels - channel));
    } else {
        strip<Op, 0, 0, true>(given, pixel, channel);
    }
}

template <class Op, int Kernel = 0, int Stride = 0>
bool tryStrips(const WindowRow& row) {
    if (Kernel > 0 && (row.kernel != Kernel || row.stride != Stride || row.dilation != 1)) return false;
    for (int64_t pixel = 0; pixel < row.pixels; pixel += kStripPixels) {
        const int64_t left = row.left + pixel * row.stride;
        const int64_t last = left + (kStripPixels - 1) * row.stride + (row.kernel - 1) * row.dilation;
        if (left < 0 || last >= row.width || pixel + kStripPixels > row.pixels) {
            strip<Op, Kernel, Stride, true>(row, pixel);
        } else {
            strip<Op, Kernel, Stride, false>(row, pixel);
        }
    }
    return true;
}

}  // namespace

void depthwise(const WindowRow& row) {
    tryStrips<Weighted, 3, 1>(row) || tryStrips<Weighted, 3, 2>(row) || tryStrips<Weighted, 5, 1>(row) ||
        tryStrips<Weighted, 5, 2>(row) || tryStrips<Weighted, 7, 1>(row) || tryStrips<Weighted>(row);
}

void maxPool(const WindowRow& row) {
    tryStrips<Maximum, 3, 2>(row) || tryStrips<Maximum, 2, 2>(row) || tryStrips<Maximum>(row);
}

void sumPool(const WindowRow& row) { tryStrips<Summed>(row); }

}  // namespace minnow::impl::cpu::MINNOW_ISA
