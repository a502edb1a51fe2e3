// Helpers that the Conv and Pool kernels share. They view a tensor of any rank as a stack of 2-D feature maps (NHWC),
// and define the macros for a window's size, stride, dilation and padding.

#pragma once

#include "backend/gpu/tuning/cost.hpp"
#include "core/ops/window.hpp"

namespace minnow::impl::gpu {

/// Returns the coordinates (map, y, x, channel) of a layout from asFeatureMap(). `map` runs over the batch and over any
/// spatial axes before the last two.
inline Coordinates featureMapCoordinates(const Layout& map) {
    const int64_t last = std::ssize(map.shape) - 1;
    return {map.selected(axesOf(last - 2)), map.selected({last - 2}), map.selected({last - 1}), map.selected({last})};
}

/// Returns the Mapping to feature map coordinates for the input or output of a Conv or Pool. `op` must outlive it.
inline Mapping featureMapsOf(const Op& op) {
    return
        [&window = *windowOf(op)](const Layout& layout) { return featureMapCoordinates(asFeatureMap(layout, window)); };
}

/// Defines `name(map, kz)`, which returns the input map that tap kz of an output map reads, or -1 if that tap is in the
/// padding. kz runs over the window's axes before the last two, as in a 3-D convolution.
inline void defineSourceMap(Generator& generator, std::string_view name, const Window2d& window) {
    std::string body = "    int map = 0;\n    int at;\n";
    Dim scale = 1;
    for (auto axis = window.further.rbegin(); axis != window.further.rend(); scale = scale * axis++->input) {
        body += formatted(
            "    at = c0 % {0} * {1} - {2} + c1 % {3} * {4};\n    if (at < 0 || at >= {5}) return -1;\n    map "
            "+= at * {6};\n    c0 /= {0};\n    c1 /= {3};\n",
            generator.text(axis->output), axis->stride, generator.text(axis->before), axis->kernel, axis->dilation,
            generator.text(axis->input), generator.text(scale));
    }
    generator.function("int", name, 2, formatted("{}    return map + c0 * {};\n", body, generator.text(scale)));
}

/// Returns the number of taps over the spatial axes before the last two, which is 1 for a 2-D window.
inline int64_t furtherTaps(const Window2d& window) {
    int64_t taps = 1;
    for (const WindowAxis& axis : window.further) taps *= axis.kernel;
    return taps;
}

/// Defines the macros IN, OUT, PAD, KERNEL, STRIDE and DILATION, each with `prefix` and with the suffixes _Y and _X.
inline void defineAxes(Generator& generator, const Window2d& window, std::string_view prefix = "") {
    for (const auto& [suffix, axis] : {std::pair("Y", window.down), {"X", window.across}}) {
        const auto define = [&](const char* name, const auto& value) {
            generator.define(formatted("{}{}_{}", prefix, name, suffix), value);
        };
        define("IN", axis.input);
        define("OUT", axis.output);
        define("PAD", axis.before);
        define("KERNEL", axis.kernel);
        define("STRIDE", axis.stride);
        define("DILATION", axis.dilation);
    }
}

/// Defines the macros of defineAxes(), and HAS_INPUT, which is 0 if the input is empty and the windows see only
/// padding. For the spatial axes before the last two, it defines IS_DEEP (whether there are any), KERNEL_Z and
/// sourceMap().
inline void defineWindow(Generator& generator, const Window2d& window) {
    defineAxes(generator, window);
    Dim inputSize = window.down.input * window.across.input;
    for (const WindowAxis& axis : window.further) inputSize = inputSize * axis.input;
    generator.define("HAS_INPUT", min(inputSize, Dim(1)));
    generator.define("KERNEL_Z", furtherTaps(window));
    generator.defineText("IS_DEEP", window.further.empty() ? "false" : "true");
    defineSourceMap(generator, "sourceMap", window);
}

/// Returns the window of a region whose op is a Conv.
inline Window2d convWindow(const Region& region) {
    return slide2d(std::get<Conv>(region.op).window, kernelOf(region.inputs[1].layout.shape),
                   region.inputs[0].layout.shape);
}

/// Defines an accessor for a Conv's weights. `mapping` receives their layout as [kernel..., channels, outputs].
inline void loadConvWeights(Generator& generator, std::string_view name, const TensorView& weights,
                            const Mapping& mapping, std::span<const float> mix = {}) {
    const Layout layout = weights.layout.rank() == 3 ? weights.layout.withAxis(2) : weights.layout;
    Axes order = axesOf(layout.rank(), {0, 1});
    order.insert(order.end(), {1, 0});
    generator.loadWeights(name, {weights.storage, layout}, order, mapping, mix);
}

/// Returns the kernel for a depthwise or grouped Conv, which computes each output vector on its own. It is correct for
/// any number of groups, and is fast when the groups are small.
KernelSpec specifyChannelwiseConv(Generator& generator, const Hints& hints);

}  // namespace minnow::impl::gpu
