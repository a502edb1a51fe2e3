#include "converter/lowering/conv_transpose.hpp"
#include "converter/lowering/indexing.hpp"
#include "converter/lowering/resize.hpp"
#include "converter/tflite/ops/ops.hpp"
#include "converter/tflite/tensors.hpp"

namespace minnow::impl::tflite {
namespace {

Window windowOf(wire::Padding padding, const Sizes& strides, const Sizes& dilations = {1, 1}) {
    return {strides,
            dilations,
            Sizes(2 * strides.size(), 0),
            padding == wire::Padding::SAME ? Window::Padding::SameAfter : Window::Padding::Explicit,
            false,
            true};
}

/// `order` brings the weights' axes into that of a Conv. They have as many groups as the input has channels for.
Var convolve(Operator& n, const Axes& order, const Window& window, wire::Activation activation) {
    const Var weights = transpose(n[1], order);
    const Dim groups = n[0].shape()[n[0].axis(-1)] / weights.shape()[1];
    // A batch norm that stands alone is stored so. As a product it fuses.
    const bool isScale =
        product(weights.shape()) == groups && weights.shape()[0] == groups && countOf(window.strides) == 1;
    const Var y =
        isScale ? n[0] * toList(weights) : add(Conv{window, groups.isNumber() ? groups.number() : 1}, {n[0], weights});
    return activate(plus(y, n.optional(2)), activation);
}

template <class Table>
Results conv2d(Operator& n) {
    const auto& o = n.options<Table>();
    return convolve(n, std::is_same_v<Table, wire::Conv> ? Axes{0, 3, 1, 2} : Axes{3, 0, 1, 2},
                    windowOf(o.padding(), {o.stride_h(), o.stride_w()}, {o.dilation_h(), o.dilation_w()}),
                    o.activation());
}

Results conv3d(Operator& n) {
    const auto& o = n.options<wire::Conv3D>();
    const Window window = windowOf(o.padding(), {o.stride_d(), o.stride_h(), o.stride_w()},
                                   {o.dilation_d(), o.dilation_h(), o.dilation_w()});
    return convolve(n, {4, 3, 0, 1, 2}, window, o.activation());
}

Results transposeConvOp(Operator& n) {
    const auto& o = n.options<wire::TransposeConv>();
    const Var shape = toInteger(n[0]);
    const Var y = transposeConv(n[2], n[1], {o.stride_h(), o.stride_w()}, {at(shape, 1), at(shape, 2)},
                                o.padding() == wire::Padding::SAME);
    return activate(plus(y, n.optional(3)), o.activation());
}

template <Pool::Kind Kind, bool IsL2 = false>
Results pool(Operator& n) {
    const auto& o = n.options<wire::Pool>();
    const Var y = pooled(Kind, IsL2 ? square(n[0]) : n[0], {o.height(), o.width()},
                         windowOf(o.padding(), {o.stride_h(), o.stride_w()}));
    return activate(IsL2 ? sqrt(y) : y, o.activation());
}

/// In a dynamic-range model, TFLite rounds the rows of floats that meet quantized weights.
Var multiply(Operator& n, Var a, Var b) {
    const auto hasCodes = [&](size_t input) { return isQuantized(n.scope().tensor(n.indexOf(input))); };
    return add(MatMul{hasCodes(1) && !hasCodes(0)}, {a, b});
}

Results fullyConnected(Operator& n) {
    const auto& o = n.options<wire::FullyConnected>();
    if (o.is_shuffled()) unsupported("shuffled weights are not supported");
    const Var rows = o.keeps_rank() && n[0].rank() > 1 ? n[0] : reshape(n[0], {n[0].integers({-1}), n[1].size(1)});
    const Var y = activate(plus(multiply(n, rows, transpose(n[1], {1, 0})), n.optional(2)), o.activation());
    return o.keeps_rank() && n[0].rank() == 1 ? toList(y) : y;
}

Results batchMatMul(Operator& n) {
    const auto& o = n.options<wire::BatchMatMul>();
    return multiply(n, moveAxis(n[0], -1, o.transposes_a() ? -2 : -1), moveAxis(n[1], -1, o.transposes_b() ? -2 : -1));
}

template <class Table, Filter::Kind Kind>
Results resizeOp(Operator& n) {
    const auto& o = n.options<Table>();
    Resizing how = resizingByFlags(Kind, o.aligns_corners(), o.has_half_pixels());
    // TFLite finds the nearest pixel in float32, which at some ratios gives the one before.
    const auto nearest = [&](int64_t i, Var) {
        const Var size = toInteger(at(n[1], i));
        const auto span = [&](Var count) { return cast(o.aligns_corners() ? count - 1 : count, DataType::Float32); };
        const Var scale = span(n[0].size(1 + i)) / maximum(span(size), 1);
        const Var places = (cast(iota(size), DataType::Float32) + (o.has_half_pixels() ? 0.5 : 0)) * scale;
        return floor(cast(places, DataType::Float64) + (o.aligns_corners() ? 0.5 : 0));
    };
    if (Kind == Filter::Kind::Nearest) how.adjust = nearest;
    return resize(n[0], {Stretch::to(at(n[1], 0), n[0], 1), Stretch::to(at(n[1], 1), n[0], 2)}, how);
}

/// An axis may be named twice.
template <Reduce::Kind Kind>
Results reduceOp(Operator& n) {
    Axes axes = n.integers(1);
    for (int64_t& axis : axes) axis = n[0].axis(axis);
    return reduce(Kind, n[0], axesOf(n[0].rank(), axesOf(n[0].rank(), axes)), n.options<wire::Reducer>().keeps_dims());
}

Results cumsum(Operator& n) {
    const auto& o = n.options<wire::Cumsum>();
    return cumulativeSum(n[0], n.integer(1), o.is_exclusive(), o.is_reversed());
}

Results l2Normalization(Operator& n) {
    return activate(n[0] / maximum(sqrt(sum(square(n[0]), {-1})), 1e-6), n.options<wire::L2Norm>().activation());
}

Results localResponseNorm(Operator& n) {
    const auto& o = n.options<wire::LocalResponseNorm>();
    return n[0] / pow(o.bias() + o.alpha() * sumNeighbours(square(n[0]), -1, o.radius(), o.radius()), o.beta());
}

/// The first half of the spectrum over the last two axes, each cut or filled up to its length.
Results realFourier(Operator& n) {
    const Var lengths = toInteger(n[1]);
    const Var x = fitAxis(fitAxis(n[0], -2, at(lengths, 0)), -1, at(lengths, 1));
    Var y =
        slice(add(Dft{}, {fitAxis(unsqueeze(x, {-1}), -1, x.integers({2}))}), -2, x.integer(0), at(lengths, 1) / 2 + 1);
    if (x.shape().end()[-2] != 1) y = moveAxis(add(Dft{}, {moveAxis(y, -3, -2)}), -2, -3);
    return Vars{pick(y, -1, 0), pick(y, -1, 1)};
}

constexpr Lowering kLowerings[] = {
    {"AVERAGE_POOL_2D", pool<Pool::Kind::Average>},
    {"BATCH_MATMUL", batchMatMul},
    {"CONV_2D", conv2d<wire::Conv>},
    {"CONV_3D", conv3d},
    {"CUMSUM", cumsum},
    {"DEPTHWISE_CONV_2D", conv2d<wire::Depthwise>},
    {"FULLY_CONNECTED", fullyConnected},
    {"L2_NORMALIZATION", l2Normalization},
    {"L2_POOL_2D", pool<Pool::Kind::Average, true>},
    {"LOCAL_RESPONSE_NORMALIZATION", localResponseNorm},
    {"LOG_SOFTMAX", [](Operator& n) -> Results { return logSoftmax(n[0], -1); }},
    {"MAX_POOL_2D", pool<Pool::Kind::Max>},
    {"MEAN", reduceOp<Reduce::Kind::Mean>},
    {"REDUCE_ALL", reduceOp<Reduce::Kind::Min>},
    {"REDUCE_ANY", reduceOp<Reduce::Kind::Max>},
    {"REDUCE_MAX", reduceOp<Reduce::Kind::Max>},
    {"REDUCE_MIN", reduceOp<Reduce::Kind::Min>},
    {"REDUCE_PROD", reduceOp<Reduce::Kind::Product>},
    {"RESIZE_BILINEAR", resizeOp<wire::ResizeBilinear, Filter::Kind::Linear>},
    {"RESIZE_NEAREST_NEIGHBOR", resizeOp<wire::ResizeNearest, Filter::Kind::Nearest>},
    {"RFFT2D", realFourier},
    {"SOFTMAX", [](Operator& n) -> Results { return softmax(times(n[0], n.options<wire::Softmax>().beta()), -1); }},
    {"SUM", reduceOp<Reduce::Kind::Sum>},
    {"TRANSPOSE_CONV", transposeConvOp},
};

}  // namespace

Var transposeConv(Var x, Var weights, const Sizes& strides, const Vars& sizes, bool isSame) {
    Vars starts;
    for (int64_t i = 0; i < 2; ++i) {
        const Var full = (x.size(1 + i) - 1) * x.integer(strides[i]) + weights.size(1 + i);
        starts.push_back(isSame ? maximum(full - sizes[i], 0) / 2 : x.integers({0}));
    }
    return convTranspose(x, transpose(weights, {3, 0, 1, 2}), windowOf(wire::Padding::VALID, strides), 1, starts,
                         sizes);
}

Lowerings layerOps() { return kLowerings; }

}  // namespace minnow::impl::tflite
