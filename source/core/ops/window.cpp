#include "core/ops/window.hpp"

#include <algorithm>

#include "core/base/error.hpp"

namespace minnow::impl {
namespace {

void checkAttribute(std::string_view name, const Sizes& values, size_t count, int64_t lowest) {
    constexpr int64_t kHighest = 1 << 24;
    if (values.size() != count || std::ranges::any_of(values, [&](int64_t v) { return v < lowest || v > kHighest; }))
        invalid("the {} must be {} numbers from {} to {}, not {}", name, count, lowest, kHighest, toText(values));
}

void place(const Window& window, WindowAxis& axis) {
    const int64_t span = (axis.kernel - 1) * axis.dilation + 1;
    if (window.padding != Window::Padding::Explicit) {
        axis.output = divideUp(axis.input, axis.stride);
        const Dim total = max((axis.output - 1) * axis.stride + span - axis.input, Dim(0));
        axis.before = (total + (window.padding == Window::Padding::SameBefore ? 1 : 0)) / 2;
        axis.after = total - axis.before;
        return;
    }
    const Dim room = axis.input + axis.before + axis.after - span;
    axis.output = room / axis.stride + 1;
    if (window.roundUp)
        axis.output = min(divideUp(room, axis.stride) + 1, divideUp(axis.input + axis.before, axis.stride));
    if (axis.output.isNumber() && axis.output.number() < 1)
        invalid("a window of {} does not fit a size of {} with its padding", span, axis.input.text());
}

}  // namespace

const Window* windowOf(const Op& op) {
    if (const auto* conv = std::get_if<Conv>(&op)) return &conv->window;
    if (const auto* pool = std::get_if<Pool>(&op)) return &pool->window;
    return nullptr;
}

int64_t channelAxis(const Window& window) { return window.channelsLast ? std::ssize(window.strides) + 1 : 1; }

Axes channelsLastOrder(const Window& window) {
    Axes order = axesOf(window.strides.size() + 2, {channelAxis(window)});
    order.push_back(channelAxis(window));
    return order;
}

std::vector<WindowAxis> slide(const Window& window, const Sizes& kernel, const Shape& x) {
    if (x.size() < 3) invalid("the input needs a batch, channels and a spatial axis");
    const size_t count = x.size() - 2;
    checkAttribute("kernel sizes", kernel, count, 1);
    checkAttribute("strides", window.strides, count, 1);
    checkAttribute("dilations", window.dilations, count, 1);
    checkAttribute("pads", window.pads, 2 * count, 0);

    const Axes order = channelsLastOrder(window);
    std::vector<WindowAxis> axes;
    for (size_t i = 0; i < count; ++i) {
        axes.push_back({.input = x[order[i + 1]],
                        .before = window.pads[i],
                        .after = window.pads[count + i],
                        .kernel = kernel[i],
                        .stride = window.strides[i],
                        .dilation = window.dilations[i]});
        place(window, axes.back());
    }
    return axes;
}

Sizes kernelOf(const Shape& weights) {
    Sizes kernel;
    for (size_t axis = 2; axis < weights.size(); ++axis) kernel.push_back(weights[axis].number());
    return kernel;
}

Layout asFeatureMap(const Layout& layout, const Window& window) {
    const Layout ordered = layout.selected(channelsLastOrder(window));
    return ordered.rank() == 3 ? ordered.withAxis(1) : ordered;
}

Window2d slide2d(const Window& window, const Sizes& kernel, const Shape& x) {
    std::vector<WindowAxis> axes = slide(window, kernel, x);
    if (axes.size() == 1) axes.emplace(axes.begin());
    return {axes.end()[-2], axes.back(), {axes.begin(), axes.end() - 2}};
}

}  // namespace minnow::impl
