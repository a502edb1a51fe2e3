#include "converter/lowering/conv_transpose.hpp"
#include "converter/lowering/resize.hpp"
#include "converter/mnn/ops/ops.hpp"

namespace minnow::impl::mnn {
namespace {

using wire::Kind;
using wire::Order;

/// "Same" counts before `pads`, and that before the pair. MNN's converter writes a stride that ONNX leaves out as 0.
template <class Table>
Window windowOf(const Table& table, const Sizes& dilations, bool channelsLast) {
    Sizes pads = numbersOf(table.pads());
    // A pool's pair is before and after the height.
    if (pads.size() == 2)
        pads = std::is_same_v<Table, wire::Pool> ? Sizes{pads[0], 0, pads[1], 0}
                                                 : Sizes{pads[0], pads[1], pads[0], pads[1]};
    if (pads.size() != 4) pads = {table.pad_y(), table.pad_x(), table.pad_y(), table.pad_x()};
    const bool isSame = table.padding() == wire::Padding::Same;
    return {{std::max(table.stride_y(), 1), std::max(table.stride_x(), 1)},  dilations, isSame ? Sizes(4, 0) : pads,
            isSame ? Window::Padding::SameAfter : Window::Padding::Explicit, false,     channelsLast};
}

/// What a convolution and its transpose share.
struct Convolution {
    explicit Convolution(Operator& source) : n(source) {
        const Dim given = n[0].shape()[n[0].axis(n.hasChannelsLast() ? -1 : 1)];
        if (given.isNumber()) channels = given.number();
        const bool isDepthwise =
            n.table().kind() == Kind::ConvolutionDepthwise || n.table().kind() == Kind::DeconvolutionDepthwise;
        groups = std::max<int64_t>(isDepthwise ? channels : shape.groups(), 1);
    }

    bool hasWeightsInput() const { return n.has(shape.has_output_shape() ? 2 : 1); }
    Var weights(const Sizes& sizes) const { return hasWeightsInput() ? n[1] : n.weights().ofConvolution(table, sizes); }
    Var weights(int64_t first, int64_t second) const {
        return weights({first, second / groups, shape.kernel_y(), shape.kernel_x()});
    }

    /// Adds the bias and the activation. A bias of zeros is left out.
    auto finisher(bool channelsLast) const {
        const std::optional<Var> bias =
            hasWeightsInput() ? n.optional(shape.has_output_shape() && !n.has(3) ? 3 : 2) : n.weights().biasOf(table);
        const bool isZero =
            bias && bias->constant() && std::ranges::count(bias->constant()->reals(), 0) == bias->constant()->count();
        return [=, &shape = shape](Var y) {
            if (bias && !isZero) y = y + (channelsLast ? *bias : alongAxis(*bias, 1, y.rank()));
            return shape.relu6() ? clip(y, 0, 6) : shape.relu() ? relu(y) : y;
        };
    }

    Operator& n;
    const wire::Convolution& table = n.parameter<wire::Convolution>();
    const wire::Window& shape = orEmpty(table.window());
    Window window = windowOf(shape, {shape.dilate_y(), shape.dilate_x()}, n.hasChannelsLast());
    int64_t channels = shape.inputs();
    int64_t groups = 1;
};

/// MNN stores a MatMul with constant weights as a 1x1 convolution, of rows that it reshapes into pictures of one cell.
Var asProduct(Operator& n, const Convolution& conv, Var rows) {
    const int64_t outputs = conv.shape.outputs();
    const Var weights = transpose(conv.weights({outputs, conv.channels}), {1, 0});
    const auto withRows = [=, finish = conv.finisher(true)](Var leading) {
        return finish(matmul(reshape(rows, {leading, weights.size(0)}), weights));
    };
    const bool isRows = rows.rank() > 1 && rows.shape().back() == conv.channels;
    n.shortcuts = {withRows(isRows ? rows.sizes(0, rows.rank() - 1) : n[0].size(0)), withRows};
    return reshape(*n.shortcuts.unshaped,
                   {n[0].size(0), rows.integers(n.hasChannelsLast() ? Sizes{1, 1, outputs} : Sizes{outputs, 1, 1})});
}

/// And a convolution along one axis as one of a picture of one column.
Var alongOneAxis(Operator& n, const Convolution& conv, Var x) {
    const Window& both = conv.window;
    const Window window{{both.strides[0]}, {both.dilations[0]}, {both.pads[0], both.pads[2]}, both.padding};
    const Var weights = conv.weights({conv.shape.outputs(), conv.channels / conv.groups, conv.shape.kernel_y()});
    return unsqueeze(n.shortcuts.unshaped.emplace(conv.finisher(false)(add(Conv{window, conv.groups}, {x, weights}))),
                     {3});
}

Results convolution(Operator& n) {
    const Convolution conv(n);
    const Shape x = n[0].shape();
    const std::optional<Var>& before = n.input(0).shortcuts.unshaped;
    if (const Sizes& pads = conv.window.pads; before && x.size() == 4 && conv.shape.kernel_x() == 1 && pads[1] == 0 &&
                                              pads[3] == 0 && !conv.hasWeightsInput()) {
        if (product(std::span(x).subspan(1)) == conv.channels && conv.groups == 1 && conv.shape.kernel_y() == 1 &&
            pads == Sizes(4, 0))
            return asProduct(n, conv, *before);
        if (x[3] == 1 && !n.hasChannelsLast()) return alongOneAxis(n, conv, reshape(*before, {n[0].sizes(0, 3)}));
    }
    return conv.finisher(n.hasChannelsLast())(
        add(Conv{conv.window, conv.groups}, {n[0], conv.weights(conv.shape.outputs(), conv.channels)}));
}

Results deconvolution(Operator& n) {
    Convolution conv(n);
    conv.window.channelsLast = false;
    const Var x = reordered(n[0], n.input(0).order, Order::NCHW);
    const Var weights = conv.weights(conv.channels, conv.shape.outputs());
    const Window& window = conv.window;
    Sizes extra = numbersOf(conv.shape.output_pads());
    extra.resize(2);
    Vars starts;
    Vars sizes;
    for (int64_t i = 0; i < 2; ++i) {
        const Var scaled = x.size(2 + i) * x.integer(window.strides[i]);
        const Var full =
            scaled + (weights.size(2 + i) - 1) * x.integer(window.dilations[i]) + x.integer(1 - window.strides[i]);
        const bool isSame = window.padding != Window::Padding::Explicit;
        sizes.push_back(conv.shape.has_output_shape() ? toInteger(at(n.inputs().back(), 1 + i))
                        : isSame                      ? scaled
                                 : full + x.integer(extra[i] - window.pads[i] - window.pads[2 + i]));
        starts.push_back(isSame ? maximum(full - sizes[i], 0) / 2 : x.integers({window.pads[i]}));
    }
    n.order = n.input(0).order;
    return reordered(conv.finisher(false)(convTranspose(x, weights, window, conv.groups, starts, sizes)), Order::NCHW,
                     n.order);
}

Var poolGlobally(Operator& n, bool averages) {
    return reduce(averages ? Reduce::Kind::Mean : Reduce::Kind::Max, n[0],
                  axesOf(n[0].rank(), {0, n[0].axis(n.hasChannelsLast() ? -1 : 1)}));
}

/// It takes any rank. An average leaves out the padding.
Results pool3d(Operator& n) {
    const auto& p = n.parameter<wire::Pool3D>();
    if (p.is_global()) return poolGlobally(n, p.averages());
    const Sizes kernel = numbersOf(p.kernel());
    const Sizes given = p.padding() == wire::Padding::Explicit ? numbersOf(p.pads()) : Sizes{};
    Sizes strides = numbersOf(p.strides());
    strides.resize(kernel.size(), 1);
    Sizes pads(2 * kernel.size());
    for (size_t i = 0; i < pads.size() && !given.empty(); ++i) pads[i] = given[i % given.size()];
    const auto padding = p.padding() == wire::Padding::Same ? Window::Padding::SameAfter : Window::Padding::Explicit;
    return pooled(p.averages() ? Pool::Kind::Average : Pool::Kind::Max, n[0], kernel,
                  {strides, Sizes(kernel.size(), 1), pads, padding, false, n.hasChannelsLast()});
}

Results pool(Operator& n) {
    const auto& p = n.parameter<wire::Pool>();
    if (p.is_global()) return poolGlobally(n, p.averages());
    const int64_t first = n.hasChannelsLast() ? 1 : 2;
    Window window = windowOf(p, {1, 1}, n.hasChannelsLast());
    const bool isExplicit = p.padding() == wire::Padding::Explicit;
    window.roundUp = isExplicit && p.rounds_up();
    const bool isLine = n[0].rank() == 3;
    const Var x = isLine ? unsqueeze(n[0], {first + 1}) : n[0];
    // A window is never larger than the padded picture.
    Sizes kernel = n.integers(1, {p.kernel_y(), isLine ? 1 : p.kernel_x()});
    for (int64_t i = 0; i < 2 && kernel.size() == 2 && window.padding == Window::Padding::Explicit; ++i) {
        const Dim size = x.shape()[x.axis(first + i)] + window.pads[i] + window.pads[2 + i];
        if (size.isNumber()) kernel[i] = std::min(kernel[i], size.number());
    }
    // By default only Caffe's padding counts, which comes with no list.
    const bool countsPads = p.counting() == wire::Counting::ByPadding ? isExplicit && lengthOf(p.pads()) == 0
                                                                      : p.counting() == wire::Counting::WithPads;
    const Var y = pooled(!p.averages() ? Pool::Kind::Max
                         : countsPads  ? Pool::Kind::AveragePadded
                                       : Pool::Kind::Average,
                         x, kernel, window);
    return isLine ? squeeze(y, {first + 1}) : y;
}

Resizing resizingOf(const wire::Interp& p) {
    const auto kind = p.filter() == 2   ? Filter::Kind::Linear
                      : p.filter() == 3 ? Filter::Kind::Cubic
                                        : Filter::Kind::Nearest;
    const Filter filter{kind, p.filter() == 4 ? Filter::Rounding::HalfDown : Filter::Rounding::Down, p.cubic()};
    switch (p.mapping()) {
        case wire::Mapping::ByFlags: return resizingByFlags(kind, p.aligns_corners(), p.has_half_pixels());
        case wire::Mapping::Corners: return {Mapping::Corners, filter};
        case wire::Mapping::HalfPixel: return {Mapping::HalfPixel, filter};
        case wire::Mapping::PyTorch: return {Mapping::PyTorch, filter};
        case wire::Mapping::Asymmetric: return {Mapping::Asymmetric, filter};
        case wire::Mapping::TensorFlowNearest: return {Mapping::TensorFlowNearest, filter};
        default: unsupported("the mapping {} is not supported", static_cast<int>(p.mapping()));
    }
}

/// A second input ends in the sizes of the spatial axes, or in their scales if it is of floats.
Results interp(Operator& n) {
    const auto& p = n.parameter<wire::Interp>();
    const Var x = n[0];
    const bool hasSizes = p.width() != 0 && p.height() != 0;
    const Var given = n.has(1)   ? toList(n[1])
                      : hasSizes ? x.integers({p.height(), p.width()})
                                 : x.constant(Tensor::ofReals(DataType::Float32, {2}, {p.scale_y(), p.scale_x()}));
    std::vector<Stretch> stretches;
    for (int64_t i = 2 - x.rank(); i < 0; ++i) {
        const Var amount = toList(pick(given, 0, i));
        stretches.push_back(
            (isFloat(given.type()) ? Stretch::by : Stretch::to)(amount, x, n.hasChannelsLast() ? i - 1 : i));
    }
    return resize(x, stretches, resizingOf(p));
}

Results gridSampleOp(Operator& n) {
    const auto& p = n.parameter<wire::GridSample>();
    const Border mirror = p.aligns_corners() ? Border::Reflect : Border::Symmetric;
    const Border border = p.border() == wire::Border::Zeros  ? Border::Zeros
                          : p.border() == wire::Border::Edge ? Border::Edge
                                                             : mirror;
    return sampleGrid(n[0], n[1], p.is_nearest() ? Filter::Kind::Nearest : Filter::Kind::Linear, border,
                      p.aligns_corners());
}

template <class Table>
Results multiply(Operator& n) {
    const auto& p = n.parameter<Table>();
    const auto turned = [](Var x, bool turns) { return turns && x.rank() > 1 ? moveAxis(x, -1, -2) : x; };
    return plus(matmul(turned(n[0], p.transposes_a()), turned(n[1], p.transposes_b())), n.optional(2));
}

/// Over as many of the last axes as it names, or over each group of all but the first.
Results layerNorm(Operator& n) {
    const auto& p = n.parameter<wire::LayerNorm>();
    const Var x = p.groups() > 1 ? splitAxis(flatten(n[0], 1), 1, {p.groups(), -1}) : n[0];
    const int64_t first = x.axis(p.groups() > 1 ? -1 : -std::max<int64_t>(lengthOf(p.axes()), 1));
    const auto given = [&](const flatbuffers::Vector<float>* own, int index) {
        const std::optional<Var> list = n.weights().list(own, p.external(), index);
        return list ? std::optional(reshape(*list, {x.sizes(first, x.rank())})) : std::nullopt;
    };
    Var y = normalize(x, axesFrom(x, first), p.epsilon(), !p.is_rms()).y;
    if (const std::optional<Var> scales = given(p.scales(), 0)) y = y * *scales;
    return reshape(plus(y, given(p.bias(), 1)), {n[0].sizes()});
}

Results localResponseNorm(Operator& n) {
    const auto& p = n.parameter<wire::LocalResponseNorm>();
    if (p.is_spatial() != 0) unsupported("a spatial window is not supported");
    if (p.size() < 1) invalid("its window has {} channels", p.size());
    const Var sums = sumNeighbours(square(n[0]), n.hasChannelsLast() ? -1 : 1, (p.size() - 1) / 2, p.size() / 2);
    return n[0] / pow(p.bias() + sums * (static_cast<double>(p.alpha()) / p.size()), p.beta());
}

/// No axes mean all.
Results reduction(Operator& n) {
    using enum wire::Reducer;
    const auto& p = n.parameter<wire::Reduction>();
    const Axes axes = n.integers(1, numbersOf(p.axes()));
    const auto over = [&](Reduce::Kind kind, Var x) {
        return reduce(kind, x, axes.empty() ? axesOf(x.rank()) : axes, p.keeps_dims());
    };
    switch (p.reducer()) {
        case Sum: return over(Reduce::Kind::Sum, n[0]);
        case AbsoluteSum: return over(Reduce::Kind::Sum, abs(n[0]));
        case SquareSum: return over(Reduce::Kind::Sum, square(n[0]));
        case Mean: return over(Reduce::Kind::Mean, n[0]);
        case Any:
        case Maximum: return over(Reduce::Kind::Max, n[0]);
        case All:
        case Minimum: return over(Reduce::Kind::Min, n[0]);
        case Product: return over(Reduce::Kind::Product, n[0]);
        default: unsupported("the function {} is not supported", static_cast<int>(p.reducer()));
    }
}

constexpr Lowering kLowerings[] = {
    {Kind::BatchMatMul, multiply<wire::BatchMatMul>},
    {Kind::Convolution, convolution},
    {Kind::ConvolutionDepthwise, convolution},
    {Kind::Deconvolution, deconvolution},
    {Kind::DeconvolutionDepthwise, deconvolution},
    {Kind::GridSample, gridSampleOp},
    {Kind::Interp, interp},
    {Kind::LRN, localResponseNorm},
    {Kind::LayerNorm, layerNorm},
    {Kind::MatMul, multiply<wire::MatMul>},
    {Kind::Pooling, pool},
    {Kind::Pooling3D, pool3d},
    {Kind::Reduction, reduction},
    {Kind::Softmax, [](Operator& n) -> Results { return softmax(n[0], n.parameter<wire::Axis>().axis()); }},
};

}  // namespace

Lowerings layerOps() { return kLowerings; }

}  // namespace minnow::impl::mnn
