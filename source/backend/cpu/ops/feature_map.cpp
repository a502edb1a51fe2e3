#include "backend/cpu/ops/feature_map.hpp"

namespace minnow::impl::cpu {
namespace {

Sizes windowKernelOf(const Region& region) {
    const auto* pool = std::get_if<Pool>(&region.op);
    return pool ? pool->kernel : kernelOf(region.inputs[1].layout.shape);
}

}  // namespace

Sizes kernel3d(const Region& region) {
    Sizes kernel = windowKernelOf(region);
    kernel.insert(kernel.begin(), 3 - kernel.size(), 1);
    return kernel;
}

bool isChannelwise(const Region& region) {
    const auto* conv = std::get_if<Conv>(&region.op);
    return !conv || (region.inputs[1].layout.shape[1] == 1 && region.inputs[1].layout.shape[0] == conv->groups);
}

FeatureMap::FeatureMap(const KernelContext& context, const Bindings& bindings) {
    const Window& window = *windowOf(context.region.op);
    const Layout& layout = context.region.inputs[0].layout;
    const Layout x = layout.selected(channelsLastOrder(window));
    const std::vector<WindowAxis> axes =
        slide(window, windowKernelOf(context.region), toShape(evaluate(layout.shape, bindings)));
    Axis* const own[] = {&deep, &down, &across};
    for (size_t i = 0; i < axes.size(); ++i) {
        const WindowAxis& axis = axes[i];
        *own[3 - axes.size() + i] = {
            axis.input.number(), axis.output.number(), axis.before.number(), axis.after.number(),
            axis.kernel,         axis.stride,          axis.dilation,        x.strides[i + 1].evaluate(bindings),
            context.padMode};
    }
    offset = x.offset.evaluate(bindings);
    batchStep = x.strides[0].evaluate(bindings);
    channels = x.shape.back().evaluate(bindings);
    channelStep = channels == 1 ? 1 : x.strides.back().evaluate(bindings);
}

Rows FeatureMap::rowsRead(Rows outputs) const {
    const auto rowOf = [&](int64_t output, int64_t beyond) {
        const Position at = positionOf(output);
        const int64_t row = std::clamp<int64_t>(down.start(at.row) + beyond, 0, down.input);
        const int64_t lines = deep.input * down.input;
        return (at.batch * lines + std::clamp<int64_t>(deep.start(at.slice) * down.input + row, 0, lines)) *
               across.input;
    };
    // Padding that repeats the input takes it from as far inside as the padding is wide.
    const int64_t margin = down.mode == Pad::Mode::Fill ? 0 : 2 * std::max(down.before, down.after);
    return {rowOf(outputs.first, -margin), rowOf(outputs.end - 1, down.span(1) + margin)};
}

}  // namespace minnow::impl::cpu
