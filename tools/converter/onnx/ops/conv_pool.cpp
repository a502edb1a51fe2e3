// Lowers the sliding-window ops: Conv, ConvTranspose, DeformConv, Col2Im, and the max, average and Lp pools with their
// global forms and MaxUnpool.

#include <algorithm>
#include <bit>

#include "converter/lowering/conv_transpose.hpp"
#include "converter/lowering/dynamic_conv.hpp"
#include "converter/lowering/quantization.hpp"
#include "converter/onnx/ops/ops.hpp"

#include "core/composite/windows.hpp"
#include "core/ops/window.hpp"

namespace minnow::impl::onnx {
namespace {

using Padding = Window::Padding;

Axes spatialAxes(Var x) { return axesOf(x.rank(), {0, 1}); }

Sizes kernelOfWeights(SourceNode& n, Var weights) {
    const Sizes kernel = kernelOf(weights.shape());
    if (const Sizes given = n.integers("kernel_shape", kernel); given != kernel)
        invalid("the kernel_shape {} is not the weights' {}", toText(given), toText(kernel));
    return kernel;
}

/// Reads the window and validates it, for an op that does not become a Conv or Pool primitive, which would do so
/// itself.
Window checkedWindow(SourceNode& n, const Sizes& kernel) {
    Window window = readWindow(n, std::ssize(kernel));
    slide(window, kernel, Shape(kernel.size() + 2, unknownSize()));
    return window;
}

/// Reads the window of an op whose weights may have dynamic sizes. Its kernel_shape could only repeat those, so it is
/// then ignored.
Window windowOfWeights(SourceNode& n, Var weights) {
    if (isStatic(weights.shape())) return checkedWindow(n, kernelOfWeights(n, weights));
    n.ignore("kernel_shape");
    return checkedWindow(n, Sizes(spatialAxes(weights).size(), 1));
}

Items convTransposeOp(SourceNode& n) {
    const Var x = n[0];
    const Window window = windowOfWeights(n, n[1]);
    const int64_t count = std::ssize(window.strides);
    const Sizes extra = n.integers("output_padding", Sizes(count, 0));
    const Sizes wanted = n.integers("output_shape", Sizes{});
    const int64_t groups = n.integer("group", 1);
    if (x.rank() != count + 2 || std::ssize(extra) != count || (!wanted.empty() && std::ssize(wanted) < count) ||
        groups < 1) {
        invalid("the attributes do not fit the input {} and the weights {}", toText(x.shape()), toText(n[1].shape()));
    }
    Vars starts;
    Vars sizes;
    for (int64_t i = 0; i < count; ++i) {
        const Var scaled = x.size(2 + i) * x.integer(window.strides[i]);
        const Var full = scaled + (n[1].size(2 + i) - 1) * x.integer(window.dilations[i]) +
                         x.integer(1 - window.strides[i]) + x.integer(extra[i]);
        if (wanted.empty() && window.padding == Padding::Explicit) {
            starts.push_back(x.integers({window.pads[i]}));
            sizes.push_back(full - x.integer(window.pads[i] + window.pads[count + i]));
        } else {
            sizes.push_back(wanted.empty() ? scaled : x.integers({wanted.end()[i - count]}));
            starts.push_back(paddingBefore(full - sizes.back(), window.padding));
        }
    }
    return withBias(isStatic(n[1].shape())
                        ? convTranspose(x, n[1], window, groups, starts, sizes)
                        : dynamicConvTranspose(x, n[1], window, groups, concat(starts), concat(sizes)),
                    n.optional(2));
}

/// Adds zeros after each spatial axis of fixed size. A whole coordinate then stays exact in GridSample's range of -1
/// to 1.
Var paddedToPowersOfTwo(Var x) {
    Sizes pads(2 * x.rank());
    for (const int64_t axis : spatialAxes(x)) {
        if (const Dim size = x.shape()[axis]; size.isNumber())
            pads[x.rank() + axis] = static_cast<int64_t>(std::bit_ceil<uint64_t>(size.number())) - size.number();
    }
    return pad(x, x.integers(pads), x.scalar(0));
}

/// Lowers DeformConv as a GridSample of each window's taps into a row, and a Conv whose kernel spans that row.
Items deformConv(SourceNode& n) {
    const Sizes kernel = kernelOfWeights(n, n[1]);
    const int64_t count = std::ssize(kernel);
    const Window window = checkedWindow(n, kernel);
    const int64_t groups = n.integer("group", 1);
    const int64_t offsetGroups = n.integer("offset_group", 1);
    const Var windows = n[2].sizes(2, n[2].rank());
    const auto byGroup = [](Var x, int64_t parts) { return mergeAxes(splitAxis(x, 1, {parts, -1}), 0, 2); };
    const Var x = paddedToPowersOfTwo(byGroup(n[0], offsetGroups));
    const Var offsets = splitAxis(byGroup(n[2], offsetGroups), 1, {-1, count});
    const Vars taps{x.size(0), x.integers(kernel), windows};

    Vars coordinates;
    for (int64_t i = 0; i < count; ++i) {
        const Var tapIndices =
            tapCoordinates(window, i, count, x.integers({kernel[i]}), at(windows, i)) - x.integer(window.pads[i]);
        const Var size = cast(x.size(2 + i), x.type());
        const Var centers = cast(tapIndices, x.type()) + 0.5;
        coordinates.insert(coordinates.begin(), (reshape(pick(offsets, 2, i), taps) + centers) * (2 / size) - 1);
    }
    const Var rowLength = x.integers({countOf(kernel)});
    const auto byWindow = [&](Var y, Var width) {
        return moveAxis(reshape(y, {x.size(0), rowLength, productOf(windows), width}), 1, 2);
    };

    const Var grid =
        reshape(byWindow(stack(coordinates, -1), x.integers({count})),
                {x.size(0), x.integers(Sizes(count - 1, 1)), productOf(windows) * rowLength, x.integers({count})});
    Var rows = reshape(addFast(GridSample{}, {x, grid}), {x.sizes(0, 2), productOf(windows), rowLength});
    if (const std::optional<Var> mask = n.optional(4)) rows = rows * moveAxis(byWindow(*mask, x.integers({1})), 3, 1);
    rows = reshape(rows, {n[0].sizes(0, 2), rows.sizes(2, 4)});
    const Var y =
        add(Conv{{{1, 1}, {1, 1}, {0, 0, 0, 0}}, groups}, {rows, unsqueeze(mergeAxes(n[1], 2, n[1].rank()), {2})});
    return withBias(reshape(y, {y.sizes(0, 2), windows}), n.optional(3));
}

Items col2Im(SourceNode& n) {
    const Var x = n[0];
    const int64_t count = product(n[1].shape()).number();
    const Window window = checkedWindow(n, Sizes(count, 1));
    const Vars pads = chunks(x.integers(window.pads), 0, 2);
    const Var padded = n[1] + pads[0] + pads[1];
    const Var windows = (padded - (n[2] - 1) * x.integers(window.dilations) - 1) / x.integers(window.strides) + 1;
    Vars tapIndices;
    for (int64_t i = 0; i < count; ++i)
        tapIndices.push_back(tapCoordinates(window, i, count, at(n[2], i), at(windows, i)));
    const Var leading = concat({x.size(0), x.size(1) / productOf(n[2])});
    const Var y = scatter(expand(x.scalar(0), {leading, padded}), 2, tapIndices, reshape(x, {leading, n[2], windows}),
                          Function::Add);
    return pad(y, -concat({x.integers({0, 0}), pads[0], x.integers({0, 0}), pads[1]}), x.scalar(0));
}

Var pool(SourceNode& n, Pool::Kind kind, Var x) {
    Window window = readWindow(n, x.rank() - 2);
    window.roundUp = n.flag("ceil_mode");
    return add(Pool{kind, n.integers("kernel_shape"), std::move(window)}, {x});
}

Items maxPool(SourceNode& n) {
    // Integers are dequantized with a scale of 1, so that backends can pool them as int8.
    const TensorQuantParams unitScale{cast(n[0].integer(1), DataType::Float32)};
    const Var x = isFloat(n[0].type()) ? n[0] : dequantize(n[0], unitScale);
    const Var maxima = pool(n, Pool::Kind::Max, x);
    const bool isColumnMajor = n.flag("storage_order");
    const Var y = isFloat(n[0].type()) ? maxima : quantize(maxima, unitScale, n[0].type());
    if (!n.wantsOutput(1)) return y;
    const Sizes kernel = n.integers("kernel_shape");
    Window window = readWindow(n, std::ssize(kernel));
    window.roundUp = n.flag("ceil_mode");
    Var indices = addFast(PoolIndices{kernel, window}, {x, maxima});
    if (isColumnMajor) {
        Axes order = axesOf(x.rank());
        std::reverse(order.begin() + 2, order.end());
        const Var numbers = reshape(iota(productOf(x.sizes())), {transpose(x, order).sizes()});
        indices = gather(toList(transpose(numbers, order)), 0, {indices});
    }
    return Vars{y, indices};
}

Items maxUnpool(SourceNode& n) {
    const Var x = n[0];
    const Sizes kernel = n.integers("kernel_shape");
    const Window window = checkedWindow(n, kernel);
    const Vars pads = chunks(x.integers(window.pads), 0, 2);
    const Var spatial =
        (x.sizes(2, x.rank()) - 1) * x.integers(window.strides) + x.integers(kernel) - pads[0] - pads[1];
    // As in ONNX Runtime, the indices refer to the output shape that is asked for.
    const Var shape = n.optional(2).value_or(concat({x.sizes(0, 2), spatial}));
    return reshape(scatter(expand(x.scalar(0), {productOf(shape)}), 0, {n[1]}, x), {shape});
}

template <bool IsGlobal>
Items lpPool(SourceNode& n) {
    const auto p = static_cast<double>(n.integer("p", 2));
    const Var powers = pow(abs(n[0]), p);
    return pow(IsGlobal ? sum(powers, spatialAxes(powers)) : pool(n, Pool::Kind::Sum, powers), 1 / p);
}

}  // namespace

const Lowerings kConvPoolOps = {
    {"AveragePool", [](SourceNode& n) -> Items { return averagePool(n, n[0]); }},
    {"Col2Im", col2Im},
    {"Conv", [](SourceNode& n) -> Items { return withBias(convolve(n, n[0], n[1]), n.optional(2)); }},
    {"ConvTranspose", convTransposeOp},
    {"DeformConv", deformConv},
    {"GlobalAveragePool", [](SourceNode& n) -> Items { return mean(n[0], spatialAxes(n[0])); }},
    {"GlobalLpPool", lpPool<true>},
    {"GlobalMaxPool", [](SourceNode& n) -> Items { return largest(n[0], spatialAxes(n[0])); }},
    {"LpPool", lpPool<false>},
    {"MaxPool", maxPool},
    {"MaxUnpool", maxUnpool},
};

Window readWindow(SourceNode& n, int64_t axes) {
    axes = std::max<int64_t>(axes, 0);
    return {.strides = n.integers("strides", Sizes(axes, 1)),
            .dilations = n.integers("dilations", Sizes(axes, 1)),
            .pads = n.integers("pads", Sizes(2 * axes, 0)),
            .padding = n.choice<Padding>("auto_pad", {{"NOTSET", Padding::Explicit},
                                                      {"", Padding::Explicit},
                                                      {"VALID", Padding::Explicit},
                                                      {"SAME_UPPER", Padding::SameAfter},
                                                      {"SAME_LOWER", Padding::SameBefore}})};
}

Var convolve(SourceNode& n, Var x, Var weights) {
    const int64_t groups = n.integer("group", 1);
    if (!isStatic(weights.shape())) return dynamicConv(x, weights, windowOfWeights(n, weights), groups);
    return add(Conv{readWindow(n, std::ssize(kernelOfWeights(n, weights))), groups}, {x, weights});
}

Var averagePool(SourceNode& n, Var x) {
    return pool(n, n.flag("count_include_pad") ? Pool::Kind::AveragePadded : Pool::Kind::Average, x);
}

}  // namespace minnow::impl::onnx
