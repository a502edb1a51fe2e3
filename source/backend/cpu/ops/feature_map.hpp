// The geometry of a sliding window over a feature map: sizes, padding, strides and dilations, evaluated at a resize.
// The kernels for Conv, Winograd, depthwise convolution and Pool share it.

#pragma once

#include <algorithm>

#include "backend/cpu/kernel.hpp"
#include "core/ops/window.hpp"

namespace minnow::impl::cpu {

/// The input of a Conv or Pool and the window over it, with all sizes as numbers. The channels are contiguous (NHWC).
struct FeatureMap {
    struct Axis {
        int64_t input = 0;
        int64_t output = 0;
        int64_t before = 0;
        int64_t after = 0;
        int64_t kernel = 0;
        int64_t stride = 0;
        int64_t dilation = 0;
        int64_t step = 0;  ///< Adjacent inputs on this axis lie this many elements apart.

        /// Returns the number of inputs from the start of the first of `outputs` windows to the end of the last.
        int64_t span(int64_t outputs) const { return (outputs - 1) * stride + (kernel - 1) * dilation + 1; }
        /// Returns whether any window reaches into the padding.
        bool leavesInput() const { return before > 0 || span(output) - before > input; }
        int64_t start(int64_t position) const { return position * stride - before; }
        /// Drops the taps at both ends that lie in the padding for every window. Returns the index of the first tap
        /// that stays.
        int64_t trim() {
            const int64_t first = std::min(tapsBefore(output - 1, 0), kernel - 1);
            kernel = std::max<int64_t>(tapsBefore(0, input) - first, 1);
            before -= first * dilation;
            return first;
        }
        /// Returns how many taps of the window at `position` lie before the input position `limit`.
        int64_t tapsBefore(int64_t position, int64_t limit) const {
            return std::clamp<int64_t>((limit - start(position) + dilation - 1) / dilation, 0, kernel);
        }
    };

    FeatureMap() = default;
    FeatureMap(const Region& region, const Sizes& kernel, const Bindings& bindings) {
        const Window& window = *windowOf(region.op);
        const Layout x = asFeatureMap(region.inputs[0].layout, window);
        const Window2d axes = slide2d(window, kernel, toShape(evaluate(region.inputs[0].layout.shape, bindings)));
        const auto inNumbers = [&](const WindowAxis& axis, const Dim& step) {
            return Axis{axis.input.number(), axis.output.number(), axis.before.number(), axis.after.number(),
                        axis.kernel,         axis.stride,          axis.dilation,        step.evaluate(bindings)};
        };
        down = inNumbers(axes.down, x.strides[1]);
        across = inNumbers(axes.across, x.strides[2]);
        offset = x.offset.evaluate(bindings);
        batchStep = x.strides[0].evaluate(bindings);
        channels = x.shape[3].evaluate(bindings);
    }

    /// Returns the input pixels that these output pixels read, widened to whole lines.
    Rows rowsRead(Rows outputs) const {
        const auto rowOf = [&](int64_t output, int64_t beyond) {
            const int64_t line = output / across.output;
            const int64_t inputLine = std::clamp<int64_t>(down.start(line % down.output) + beyond, 0, down.input);
            return (line / down.output * down.input + inputLine) * across.input;
        };
        return {rowOf(outputs.first, 0), rowOf(outputs.end - 1, down.span(1))};
    }

    Axis down;
    Axis across;
    int64_t offset = 0;
    int64_t batchStep = 0;
    int64_t channels = 0;
};

/// Returns a Conv's weights as [output channels, input channels, kernel height, kernel width], also for a 1-D Conv.
inline Layout weights2d(const Region& region) {
    const Layout& weights = region.inputs[1].layout;
    return weights.rank() == 3 ? weights.withAxis(2) : weights;
}

}  // namespace minnow::impl::cpu
