// The geometry of a sliding window over a feature map: sizes, padding, strides and dilations, evaluated at a resize.
// All the kernels for Conv and Pool share it. It always has three spatial axes, of which the first may have size 1.

#pragma once

#include <algorithm>

#include "backend/cpu/kernel.hpp"
#include "core/ops/reference/kernels.hpp"
#include "core/ops/window.hpp"

namespace minnow::impl::cpu {

/// Returns the kernel sizes of a Conv or Pool as [slices, rows, columns].
Sizes kernel3d(const Region& region);
/// Returns whether a Conv or Pool treats each channel separately, as a pool and a depthwise convolution do.
bool isChannelwise(const Region& region);

inline bool isAverage(Pool::Kind kind) { return kind == Pool::Kind::Average || kind == Pool::Kind::AveragePadded; }

/// The input of a Conv or Pool and the window over it, with all sizes as numbers. Except in the planar kernel, the
/// channels are contiguous (NHWC). A volume is a stack of slices, each of which is a plain feature map.
struct FeatureMap {
    struct Axis {
        int64_t input = 1;
        int64_t output = 1;
        int64_t before = 0;
        int64_t after = 0;
        int64_t kernel = 1;
        int64_t stride = 1;
        int64_t dilation = 1;
        int64_t step = 0;  ///< Adjacent inputs on this axis lie this many elements apart.
        Pad::Mode mode = Pad::Mode::Fill;

        /// Returns the number of inputs from the start of the first of `outputs` windows to the end of the last.
        int64_t span(int64_t outputs) const { return (outputs - 1) * stride + (kernel - 1) * dilation + 1; }
        /// Returns whether any window reaches into the padding.
        bool leavesInput() const { return before > 0 || span(output) - before > input; }
        int64_t start(int64_t position) const { return position * stride - before; }
        /// Returns the input whose value lies at `at`, which may be in the padding. Returns -1 if the fill lies there.
        int64_t source(int64_t at) const {
            if (at >= 0 && at < input) return at;
            return mode == Pad::Mode::Fill || input == 0 ? -1 : reference::padSource(mode, at, input);
        }
        /// Drops the taps at both ends that lie in the fill for every window. Returns the index of the first tap that
        /// stays.
        int64_t trim() {
            if (mode != Pad::Mode::Fill) return 0;
            const int64_t first = std::min(tapsBefore(output - 1, 0), kernel - 1);
            kernel = std::max<int64_t>(tapsBefore(0, input) - first, 1);
            before -= first * dilation;
            return first;
        }
        /// Returns how many taps of the window at `position` lie before the input position `limit`.
        int64_t tapsBefore(int64_t position, int64_t limit) const {
            return std::clamp<int64_t>((limit - start(position) + dilation - 1) / dilation, 0, kernel);
        }
        /// Returns how many taps of the window at `position` an average divides by.
        float counted(Pool::Kind kind, int64_t position) const {
            return static_cast<float>(kind == Pool::Kind::AveragePadded
                                          ? tapsBefore(position, input + after)
                                          : tapsBefore(position, input) - tapsBefore(position, 0));
        }
    };

    /// The place of an output pixel.
    struct Position {
        int64_t batch;
        int64_t slice;
        int64_t row;
        int64_t column;
    };

    FeatureMap() = default;
    FeatureMap(const KernelContext& context, const Bindings& bindings);

    /// Returns the place of the output pixel that has this index in row-major order.
    Position positionOf(int64_t pixel) const {
        const int64_t line = pixel / across.output;
        const int64_t slice = line / down.output;
        return {slice / deep.output, slice % deep.output, line % down.output, pixel % across.output};
    }
    /// Returns the lines and columns of the largest rectangle that the `pixels` outputs from `at` on start with. It is
    /// part of one line, or some whole lines of one slice.
    std::pair<int64_t, int64_t> rectangleAt(const Position& at, int64_t pixels) const {
        if (at.column > 0 || pixels < across.output) return {1, std::min(pixels, across.output - at.column)};
        return {std::min(pixels / across.output, down.output - at.row), across.output};
    }
    /// Returns the offset of the slice that a window reads with its taps [tap, :, :], or nothing in the padding.
    std::optional<int64_t> sliceOffset(const Position& at, int64_t tap) const {
        const int64_t slice = deep.source(deep.start(at.slice) + tap * deep.dilation);
        return slice < 0 ? std::nullopt : std::optional(offset + at.batch * batchStep + slice * deep.step);
    }
    /// Returns the input pixels that these output pixels read, widened to whole lines. The window must have one slice.
    Rows rowsRead(Rows outputs) const;

    Axis deep;
    Axis down;
    Axis across;
    int64_t offset = 0;
    int64_t batchStep = 0;
    int64_t channels = 0;
    int64_t channelStep = 0;
};

}  // namespace minnow::impl::cpu
