// Lowers MNN's convolutions: float and int8, depthwise and transposed (Deconvolution), with Im2Col and Col2Im. It also
// recovers the MatMuls and 1-D convolutions that MNN's converter has written as 2-D ones.

#include "converter/lowering/conv_transpose.hpp"
#include "converter/lowering/quantization.hpp"
#include "converter/mnn/ops/windows.hpp"

namespace minnow::impl::mnn {
namespace {

/// This holds the parameters that a convolution and a deconvolution share.
struct Convolution {
    explicit Convolution(Operator& source) : n(source) {
        const Dim given = n[0].shape()[n[0].axis(n.hasChannelsLast() ? -1 : 1)];
        if (given.isNumber()) channels = given.number();
        const bool isDepthwise = n.table().kind() == Kind::ConvolutionDepthwise ||
                                 n.table().kind() == Kind::DeconvolutionDepthwise ||
                                 n.table().kind() == Kind::DepthwiseConvInt8;
        groups = std::max<int64_t>(isDepthwise ? channels : shape.groups(), 1);
    }

    bool hasWeightsInput() const { return n.has(shape.has_output_shape() ? 2 : 1); }
    /// Returns the weights. If they are an input, those of a 1-D convolution may lack the second spatial axis.
    Var weights(const Sizes& sizes) const {
        if (!hasWeightsInput()) return n.weights().ofConvolution(table, sizes);
        return n[1].rank() == 3 ? unsqueeze(n[1], {3}) : n[1];
    }
    Var weights(int64_t first, int64_t second) const {
        return weights({first, second / groups, shape.kernel_y(), shape.kernel_x()});
    }

    /// Returns a function that applies the bias and the activation. A bias of zeros is left out.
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

/// Lowers the op as a MatMul. MNN stores a MatMul with constant weights as a 1x1 convolution, and reshapes each row
/// into a 1x1 feature map.
Var asMatMul(Operator& n, const Convolution& conv, Var rows) {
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

/// Lowers the op as a 1-D convolution, which MNN stores as a 2-D one on a feature map of width 1.
Var asConv1d(Operator& n, const Convolution& conv, Var x) {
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
            return asMatMul(n, conv, *before);
        if (x[3] == 1 && !n.hasChannelsLast()) return asConv1d(n, conv, reshape(*before, {n[0].sizes(0, 3)}));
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

/// Lowers a convolution from int8 to int8. The older form has an int32 bias that includes both zero points, and a
/// requantization scale for each channel. The newer form has a float bias, and a scale for each tensor.
Results integerConvolution(Operator& n) {
    const Convolution conv(n);
    const wire::Int8Params& p = orEmpty(conv.table.integers());
    if (p.output_type() != wire::Type::Int8) unsupported("an output type other than int8 is not supported");
    const Var weights = n.weights().ofIntegerConvolution(
        conv.table, {conv.shape.outputs(), conv.channels / conv.groups, conv.shape.kernel_y(), conv.shape.kernel_x()});
    const bool isOld = p.bias() && p.scales();
    const wire::EncodedWeights& encoded = orEmpty(conv.table.encoded());
    const double scaleIn = isOld ? 1 : encoded.scale_in();
    const double scaleOut = isOld ? 1 : encoded.scale_out();
    if (scaleIn == 0 || scaleOut == 0) unsupported("a convolution in int8 needs the scales of its input and output");

    std::optional<Var> bias = n.weights().biasOf(conv.table);
    if (isOld) {
        const Var whole = cast(weights.integers(numbersOf(p.bias())), DataType::Float32);
        bias = whole * *n.weights().list(p.scales()) - p.output_zero();
        if (p.zero() != 0) bias = *bias + sum(weights, {1, 2, 3}, false) * p.zero();
    }
    const Var x = dequantize(n[0], {weights.scalar(scaleIn), n[0].scalar(p.zero())});
    Var y = add(Conv{conv.window, conv.groups}, {x, weights});
    if (bias) y = y + n.perChannel(*bias);
    // ReLU6 has its upper bound in `high` alone.
    const double low = conv.shape.relu() || conv.shape.relu6() ? p.output_zero() : p.low();
    y = clip(y, (low - p.output_zero()) * scaleOut, (p.high() - p.output_zero()) * scaleOut);
    return quantize(y, {y.scalar(scaleOut), n[0].scalar(p.output_zero())}, DataType::Int8);
}

/// This describes the windows of Im2Col and Col2Im over a feature map whose height and width are `sizes`. Neither op
/// supports "same" padding.
struct Patches {
    Patches(Operator& n, Var sizes) {
        const wire::Window& p = orEmpty(n.parameter<wire::Convolution>().window());
        const Window window{{p.stride_y(), p.stride_x()}, {p.dilate_y(), p.dilate_x()}, padsOf(p)};
        const Sizes kernel{p.kernel_y(), p.kernel_x()};
        pads = {0, 0, window.pads[0], window.pads[1], 0, 0, window.pads[2], window.pads[3]};
        for (int64_t i = 0; i < 2; ++i) {
            if (std::min({kernel[i], window.strides[i], window.dilations[i]}) < 1) invalid("its window is empty");
            padded.push_back(at(sizes, i) + sizes.integer(window.pads[i] + window.pads[2 + i]));
            const Var room = padded[i] - sizes.integer((kernel[i] - 1) * window.dilations[i] + 1);
            taps.push_back(tapsOf(window, i, kernel[i], room / sizes.integer(window.strides[i]) + 1));
        }
    }

    Sizes pads;   ///< The pads cover all four axes.
    Vars padded;  ///< These are the height and the width, with their padding.
    Vars taps;    ///< These are the results of tapsOf() for the height and the width.
};

/// Returns [channels * taps, batch * windows]. MNN's converter builds a 3-D convolution from this op.
Results im2col(Operator& n) {
    n.order = Order::NCHW;
    Var x = reordered(n[0], n.input(0).order, n.order);
    if (x.rank() != 4) invalid("the input must have rank 4, and is {}", toText(x.shape()));
    const Patches patches(n, x.sizes(2, 4));
    x = pad(x, x.integers(patches.pads), x.scalar(0));
    const bool keepsRows = patches.taps[1].shape() == Shape{1, x.shape()[3]};
    x = gather(keepsRows ? unsqueeze(x, {3}) : gather(x, 3, {patches.taps[1]}), 2, {patches.taps[0]});
    return flatten(transpose(x, {1, 2, 4, 0, 3, 5}), 3);
}

/// Sums [batch, channels * taps, windows] into a feature map, whose height and width are in the second input.
Results col2im(Operator& n) {
    n.order = Order::NCHW;
    const Var x = n[0].rank() == 2 ? unsqueeze(n[0], {0}) : n[0];
    const Patches patches(n, toList(toInteger(n[1])));
    const Var rows = unsqueeze(patches.taps[0], {1, 3});
    const Var columns = unsqueeze(patches.taps[1], {0, 2});
    const Var leading = concat({x.size(0), x.size(1) / (rows.size(0) * columns.size(1))});
    const Var parts = reshape(x, {leading, rows.size(0), columns.size(1), rows.size(2), columns.size(3)});
    const Var y =
        scatter(expand(x.scalar(0), {leading, concat(patches.padded)}), 2, {rows, columns}, parts, Function::Add);
    return pad(y, -x.integers(patches.pads), x.scalar(0));
}

}  // namespace

const Lowerings kConvolutionOps = {
    {Kind::Col2Im, col2im},
    {Kind::ConvInt8, integerConvolution},
    {Kind::Convolution, convolution},
    {Kind::ConvolutionDepthwise, convolution},
    {Kind::Deconvolution, deconvolution},
    {Kind::DeconvolutionDepthwise, deconvolution},
    {Kind::DepthwiseConvInt8, integerConvolution},
    {Kind::Im2Col, im2col},
};

}  // namespace minnow::impl::mnn
