#pragma once

#include <algorithm>

#include "backend/gpu/tuning/cost.hpp"
#include "core/ops/window.hpp"

namespace minnow::impl::gpu {

/// (picture, y, x, channel) of a tensor that is seen as a picture. The batch and any further spatial axes count
/// pictures.
inline Coordinates featureMapCoordinates(const Layout& map) {
    const int64_t last = std::ssize(map.shape) - 1;
    return {map.selected(axesOf(last - 2)), map.selected({last - 2}), map.selected({last - 1}), map.selected({last})};
}

/// Gives those of the input or output of a Conv or Pool, which outlives the result.
inline Mapping featureMapsOf(const Op& op) {
    return
        [&window = *windowOf(op)](const Layout& layout) { return featureMapCoordinates(asFeatureMap(layout, window)); };
}

/// `name(picture, kz)`: the input picture that tap kz of an output picture reads, or -1 if there is none.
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

/// The taps of the further spatial axes.
inline int64_t furtherTaps(const Window2d& window) {
    int64_t taps = 1;
    for (const WindowAxis& axis : window.further) taps *= axis.kernel;
    return taps;
}

/// Defines IN, OUT, PAD, KERNEL, STRIDE and DILATION, each with `prefix` and with _Y and _X.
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

/// Defines the axes; KERNEL_Z, IS_DEEP and sourceMap() for the further spatial ones; and HAS_INPUT, which is 0 if
/// the input is all padding.
inline void defineWindow(Generator& generator, const Window2d& window) {
    defineAxes(generator, window);
    Dim cells = window.down.input * window.across.input;
    for (const WindowAxis& axis : window.further) cells = cells * axis.input;
    generator.define("HAS_INPUT", min(cells, Dim(1)));
    generator.define("KERNEL_Z", furtherTaps(window));
    generator.defineText("IS_DEEP", window.further.empty() ? "false" : "true");
    defineSourceMap(generator, "sourceMap", window);
}

/// The window of a Conv's region.
inline Window2d convWindow(const Region& region) {
    return slide2d(std::get<Conv>(region.op).window, kernelOf(region.inputs[1].layout.shape),
                   region.inputs[0].layout.shape);
}

/// Defines a load over a Conv's weights, which `mapping` gets as a picture: [kernel..., channels, outputs].
inline void loadConvWeights(Generator& generator, std::string_view name, const TensorView& weights,
                            const Mapping& mapping, std::span<const float> mix = {}) {
    const Layout layout = weights.layout.rank() == 3 ? weights.layout.withAxis(2) : weights.layout;
    Axes order = axesOf(layout.rank(), {0, 1});
    order.insert(order.end(), {1, 0});
    generator.loadWeights(name, {weights.storage, layout}, order, mapping, mix);
}

/// A Conv of any groups, one output vector at a time. It suits small groups.
KernelSpec specifyChannelwiseConv(Generator& generator, const Hints& hints);

}  // namespace minnow::impl::gpu
