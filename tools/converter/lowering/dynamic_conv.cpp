#include "converter/lowering/dynamic_conv.hpp"

#include <utility>

#include "converter/lowering/algebra.hpp"
#include "core/composite/control_flow.hpp"

namespace minnow::impl::converter {
namespace {

Var spatialSizes(Var x) { return x.sizes(2, x.rank()); }

Var spanOf(Var weights, const Window& window) {
    return (spatialSizes(weights) - 1) * weights.integers(window.dilations) + 1;
}

/// Returns the offset, within one channel of x, of each point of a spatial grid with these sizes and steps.
Var gridOffsets(Var x, Var sizes, const Sizes& steps) {
    Var offsets = x.integers({0});
    for (int64_t i = 0; i < std::ssize(steps); ++i)
        offsets = toList(unsqueeze(offsets * x.size(2 + i), {1}) + iota(at(sizes, i)) * x.integer(steps[i]));
    return offsets;
}

/// y[o] is the sum over the taps k of x[o * stride - before + k * dilation] * weights[k], with zeros outside x. A loop
/// takes the outputs in chunks, so that im2col needs a bounded amount of memory.
Var correlate(Var x, Var weights, const Window& window, int64_t groups, Var before, Var outputs) {
    constexpr int64_t kChunkElements = 1 << 21;
    if (groups < 1) invalid("it has {} groups", groups);
    const Var reach = maximum(outputs - 1, 0) * x.integers(window.strides) + spanOf(weights, window);
    const Var none = x.integers({0, 0});
    x = pad(x, concat({none, before, none, reach - before - spatialSizes(x)}), x.scalar(0));

    const Var taps = unsqueeze(gridOffsets(x, spatialSizes(weights), window.dilations), {1});
    const Var corners = gridOffsets(x, outputs, window.strides);
    const Var total = corners.size(0);
    const Var column = maximum(x.size(0) * x.size(1) * taps.size(0), 1);
    const Var chunk = maximum(minimum(x.integer(kChunkElements) / column, total), 1);
    const Var count = maximum(total + chunk - 1, 0) / chunk;
    const Var chunked = reshape(fitAxis(corners, 0, count * chunk), {count, chunk});

    const Var planes = splitAxis(mergeAxes(x, 2, x.rank()), 1, {groups, -1});
    const Var matrices = splitAxis(flatten(weights, 1), 0, {groups, -1});
    const Var parts = repeat(count, {}, {chunked}, [&](Subgraph& body) {
        const Var columns = gather(body(planes), 3, {body(taps) + body.input(1)});
        return Vars{matmul(body(matrices), mergeAxes(columns, 2, 4))};
    })[0];
    const Var y = fitAxis(mergeAxes(moveAxis(parts, 0, 3), 3, 5), 3, total);
    return reshape(y, {x.size(0), weights.size(0), outputs});
}

void checkRanks(Var x, Var weights) {
    if (x.rank() != weights.rank())
        invalid("the weights {} do not fit the input {}", toText(weights.shape()), toText(x.shape()));
}

}  // namespace

Var dynamicConv(Var x, Var weights, const Window& window, int64_t groups) {
    checkRanks(x, weights);
    const Var sizes = spatialSizes(x);
    const Var strides = x.integers(window.strides);
    const Var span = spanOf(weights, window);
    if (window.padding == Window::Padding::Explicit) {
        const Vars pads = chunks(x.integers(window.pads), 0, 2);
        const Var outputs = maximum(sizes + pads[0] + pads[1] - span + strides, 0) / strides;
        return correlate(x, weights, window, groups, pads[0], outputs);
    }
    const Var outputs = (sizes + (strides - 1)) / strides;
    const Var padding = maximum((outputs - 1) * strides + span - sizes, 0);
    const Var before = (padding + (window.padding == Window::Padding::SameBefore ? 1 : 0)) / 2;
    return correlate(x, weights, window, groups, before, outputs);
}

// After zeros are inserted between the elements of x, this is a plain convolution with the flipped kernel.
Var dynamicConvTranspose(Var x, Var weights, const Window& window, int64_t groups, Var starts, Var sizes) {
    checkRanks(x, weights);
    Window plain = window;
    for (int64_t axis = 2; axis < x.rank(); ++axis) {
        const Var stride = x.integers({std::exchange(plain.strides[axis - 2], 1)});
        x = mergeAxes(fitAxis(unsqueeze(x, {axis + 1}), axis + 1, stride), axis, axis + 2);
        weights = flip(weights, axis);
    }
    weights = mergeAxes(moveAxis(splitAxis(weights, 0, {groups, -1}), 1, 2), 0, 2);
    return correlate(x, weights, plain, groups, spanOf(weights, window) - 1 - starts, maximum(sizes, 0));
}

}  // namespace minnow::impl::converter
