#include "core/composite/windows.hpp"

#include "core/composite/decompositions.hpp"

namespace minnow::impl::composite {

Var paddingBefore(Var total, Window::Padding padding) {
    return (maximum(total, 0) + (padding == Window::Padding::SameAfter ? 0 : 1)) / 2;
}

Var tapCoordinates(const Window& window, int64_t i, int64_t count, Var kernel, Var windows) {
    return alongAxis(iota(kernel) * kernel.integer(window.dilations[i]), i, 2 * count) +
           alongAxis(iota(windows) * kernel.integer(window.strides[i]), count + i, 2 * count);
}

Var decomposition(const PoolIndices& op, const Vars& inputs) {
    const auto& [kernel, window] = op;
    const Var x = inputs[0];
    const Var maxima = inputs[1];
    const int64_t count = std::ssize(kernel);
    Vars tapIndices;
    Var inside = cast(x.scalar(1), DataType::Bool);
    for (int64_t i = 0; i < count; ++i) {
        const Var size = x.size(2 + i);
        const Var span = (maxima.size(2 + i) - 1) * x.integer(window.strides[i]) +
                         x.integer((kernel[i] - 1) * window.dilations[i] + 1);
        const Var before = window.padding == Window::Padding::Explicit ? x.integer(window.pads[i])
                                                                       : paddingBefore(span - size, window.padding);
        const Var tapIndex = tapCoordinates(window, i, count, x.integers({kernel[i]}), maxima.size(2 + i)) - before;
        inside = inside && 0 <= tapIndex && tapIndex < size;
        tapIndices.push_back(clip(tapIndex, x.integer(0), size - 1));
    }
    const Axes taps = axesOf(count + 2, {0, 1});
    const Var values = gather(x, 2, tapIndices);
    const Var total = productOf(x.sizes());
    const Var isMaximum = inside && (equal(values, unsqueeze(maxima, taps)) || !equal(values, values));
    return least(select(isMaximum, gather(reshape(iota(total), {x.sizes()}), 2, tapIndices), total), taps, false);
}

}  // namespace minnow::impl::composite
