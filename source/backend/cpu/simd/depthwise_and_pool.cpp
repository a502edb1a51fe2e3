// The float microkernels for depthwise convolution, max pooling and sum pooling. They vectorize over channels, and keep
// a strip of adjacent output pixels in registers. WindowRow has their contract.

#include "backend/cpu/simd/conv.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {
namespace {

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
        const auto addRow = [&](const float* x, int64_t r) MINNOW_LAMBDA {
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
        };
        for (int64_t s = 0; s < row.slices; ++s) {
            const float* x = row.x + s * row.sliceStride + left * row.pixelStride + channel;
            for (int64_t r = 0; r < row.rows; ++r) addRow(x + r * row.rowStride, s * row.kernelRows + r);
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

/// Returns every `dilation`-th pixel of a row with a stride of 1, from `pixel` on. Their windows are not dilated over
/// every `dilation`-th column of the input.
WindowRow phaseOf(WindowRow row, int64_t pixel) {
    const int64_t step = row.dilation;
    const int64_t column = ((row.left + pixel) % step + step) % step;
    row.x += column * row.pixelStride;
    row.width = (row.width - column + step - 1) / step;
    row.pixelStride *= step;
    row.left = (row.left + pixel - column) / step;
    row.dilation = 1;
    row.y += pixel * row.yStride;
    row.yStride *= step;
    row.pixels = (row.pixels - pixel + step - 1) / step;
    if (row.postOps.residual) row.postOps.residual += pixel * row.postOps.residualStride;
    row.postOps.residualStride *= step;
    return row;
}

}  // namespace

void depthwise(const WindowRow& row) {
    if (row.dilation > 1 && row.stride == 1 && row.pixels >= kStripPixels * row.dilation) {
        for (int64_t pixel = 0; pixel < row.dilation; ++pixel) depthwise(phaseOf(row, pixel));
        return;
    }
    tryStrips<WeightedTaps, 3, 1>(row) || tryStrips<WeightedTaps, 3, 2>(row) || tryStrips<WeightedTaps, 5, 1>(row) ||
        tryStrips<WeightedTaps, 5, 2>(row) || tryStrips<WeightedTaps, 7, 1>(row) || tryStrips<WeightedTaps>(row);
}

void maxPool(const WindowRow& row) {
    tryStrips<MaxOfTaps, 3, 2>(row) || tryStrips<MaxOfTaps, 2, 2>(row) || tryStrips<MaxOfTaps>(row);
}

void sumPool(const WindowRow& row) { tryStrips<SumOfTaps>(row); }

}  // namespace minnow::impl::cpu::MINNOW_ISA
