#pragma once

#include "backend/gpu/family.hpp"
#include "core/ops/window.hpp"

namespace minnow::impl::gpu {

/// Defines IN, OUT, PAD, KERNEL, STRIDE and DILATION, each with _Y and _X, and UNROLL_TAPS.
inline void defineWindow(Generator& generator, const PictureWindow& window) {
    for (const auto& [suffix, axis] : {std::pair("Y", window.down), {"X", window.across}}) {
        generator.define(formatted("IN_{}", suffix), axis.input);
        generator.define(formatted("OUT_{}", suffix), axis.output);
        generator.define(formatted("PAD_{}", suffix), axis.before);
        generator.define(formatted("KERNEL_{}", suffix), axis.kernel);
        generator.define(formatted("STRIDE_{}", suffix), axis.stride);
        generator.define(formatted("DILATION_{}", suffix), axis.dilation);
    }
    generator.defineText("UNROLL_TAPS", std::max(window.down.kernel, window.across.kernel) <= 7 ? "UNROLL" : "");
}

/// The window of a Conv's region.
inline PictureWindow convWindow(const Region& region) {
    return slideOverPicture(std::get<Conv>(region.op).window, kernelOf(region.inputs[1].layout.shape),
                            region.inputs[0].layout.shape);
}

/// Defines load_w over a Conv's weights, which `mapping` gets as [kernel height, kernel width, channels, outputs].
inline void loadConvWeights(Generator& generator, const Mapping& mapping) {
    const Placed& weights = generator.region().inputs[1];
    const Layout& layout = weights.layout;
    generator.loadWeights("load_w", {weights.storage, layout.rank() == 3 ? layout.withAxis(2) : layout}, {2, 3, 1, 0},
                          mapping);
}

/// A Conv of any groups, one output vector at a time. It suits small groups.
Design createChannelwiseConv(Generator& generator, const Hints& hints);

}  // namespace minnow::impl::gpu
