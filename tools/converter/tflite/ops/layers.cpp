// Lowers TFLite's layers, in NHWC: convolutions, pools, FULLY_CONNECTED and BATCH_MATMUL (with dynamic-range
// quantization), resizes, norms and Softmax.

#include "converter/lowering/bits.hpp"
#include "converter/lowering/conv_transpose.hpp"
#include "converter/lowering/resize.hpp"
#include "converter/tflite/ops/ops.hpp"

namespace minnow::impl::tflite {
namespace {

/// Lowers a convolution. `order` permutes the weights' axes into those of a Conv. The number of groups is the ratio of
/// the input's channels to the weights' input channels.
Var convolve(Operator& n, const Axes& order, const Window& window, wire::Activation activation) {
    const Var weights = transpose(n[1], order);
    Dim channels = n[0].shape()[n[0].axis(-1)];
    // Where shape arithmetic has hidden the number of channels, the file still states it.
    if (const Sizes stated = signatureOf(n.input(0)); !channels.isNumber() && !stated.empty() && stated.back() > 0)
        channels = stated.back();
    const Dim groups = channels / weights.shape()[1];
    // A standalone batch norm is stored as a 1x1 depthwise convolution. As a multiplication, it can fuse.
    const bool isScale =
        product(weights.shape()) == groups && weights.shape()[0] == groups && countOf(window.strides) == 1;
    const Var y =
        isScale ? n[0] * toList(weights) : add(Conv{window, groups.isNumber() ? groups.number() : 1}, {n[0], weights});
    return clampTo(plus(y, n.optional(2)), activation);
}

template <class Table>
Results conv2d(Operator& n) {
    const auto& o = n.options<Table>();
    return convolve(n, std::is_same_v<Table, wire::Conv> ? Axes{0, 3, 1, 2} : Axes{3, 0, 1, 2},
                    windowOf(o.padding(), {o.stride_h(), o.stride_w()}, {o.dilation_h(), o.dilation_w()}),
                    o.activation());
}

Window window3d(const wire::Conv3D& o) {
    return windowOf(o.padding(), {o.stride_d(), o.stride_h(), o.stride_w()},
                    {o.dilation_d(), o.dilation_h(), o.dilation_w()});
}

Results conv3d(Operator& n) {
    const auto& o = n.options<wire::Conv3D>();
    return convolve(n, {4, 3, 0, 1, 2}, window3d(o), o.activation());
}

/// Lowers a transposed convolution, whose inputs are the result's shape, the weights, x and the bias. `order` permutes
/// the weights' axes.
Var convolveTransposed(Operator& n, const Axes& order, const Window& window, wire::Activation activation) {
    Vars sizes;
    for (int64_t i = 0; i < std::ssize(window.strides); ++i) sizes.push_back(toInteger(at(n.stored(0), 1 + i)));
    return clampTo(plus(transposeConv(n[2], transpose(n[1], order), window, sizes), n.optional(3)), activation);
}

Results transposeConv2d(Operator& n) {
    const auto& o = n.options<wire::TransposeConv>();
    return convolveTransposed(n, {3, 0, 1, 2}, windowOf(o.padding(), {o.stride_h(), o.stride_w()}), o.activation());
}

Results transposeConv3d(Operator& n) {
    const auto& o = n.options<wire::Conv3D>();
    return convolveTransposed(n, {4, 3, 0, 1, 2}, window3d(o), o.activation());
}

/// Applies a function that averages. Unquantized integers go through it as floats, and ties are rounded away from 0.
Var inFloats(Var x, const std::function<Var(Var)>& average) {
    if (isFloat(x.type())) return average(x);
    const Var y = average(cast(x, DataType::Float32));
    return cast(y + sign(y) * 0.5, x.type());
}

template <Pool::Kind Kind, bool IsL2 = false>
Results pool(Operator& n) {
    const auto& o = n.options<wire::Pool>();
    const Var y = inFloats(IsL2 ? square(n[0]) : n[0], [&](Var x) {
        return pooled(Kind, x, {o.height(), o.width()}, windowOf(o.padding(), {o.stride_h(), o.stride_w()}));
    });
    return clampTo(IsL2 ? sqrt(y) : y, o.activation());
}

/// Adds a MatMul. If floats meet quantized weights, as in a dynamic-range model, TFLite quantizes each row of the
/// floats at run time, and so does this.
Var multiply(Operator& n, Var a, Var b) {
    return add(MatMul{isQuantized(n.input(1)) && !isQuantized(n.input(0))}, {a, b});
}

/// Decodes the format SHUFFLED4x16INT8. It stores blocks of 4 rows by 16 columns in sequence, as int8 instead of uint8
/// with a zero point of 128.
Var unshuffledWeights(Operator& n) {
    const Var quants = n.stored(1);
    if (!quants.constant() || quants.type() != DataType::UInt8 || quants.rank() != 2)
        invalid("shuffled weights must be a constant matrix of uint8");
    const Var blocks =
        reshape(bitCast(quants, DataType::Int8), {quants.size(0) / 4, quants.size(1) / 16, quants.integers({4, 16})});
    return dequantize(reshape(transpose(blocks, {0, 2, 1, 3}), {quants.sizes()}),
                      {*quantParamsOf(n.scope(), n.indexOf(1)).scale});
}

/// Quantizes and dequantizes each block of 32 elements of a row with 4 bits. Its scale is the smallest power of two
/// that brings the block within `reach`.
Var roundToFourBits(Var rows, double reach) {
    const Var blocks = splitAxis(rows, -1, {-1, 32});
    const Var minScale = maximum(largest(abs(blocks), {-1}) / reach, std::numeric_limits<float>::min());
    const Var scale = bitCast(((bitCast(minScale, DataType::Int32) + 0x7fffff) >> 23) << 23, DataType::Float32);
    return reshape(clip(round(blocks / scale), -8, 7) * scale, {rows.sizes()});
}

/// A `quant_spec` selects a GEMM of 4-bit activations and 2-bit weights. A centred weight is (q + 0.5) * scale, so it
/// is stored here as the 4-bit integer 2q + 1, with half the scale.
Var multiplyBySpec(Operator& n, Var rows, const NamedOptions& spec) {
    const bool isCentred = spec.text("spec") == "cint2_fp32_int4_e8m0_drq";
    if (!isCentred && spec.text("spec") != "int2_fp32_int4_e8m0_drq")
        unsupported("its quant_spec \"{}\" is not known", spec.text("spec"));
    const Constant quants = n.stored(1).constant();
    if (!quants || n.input(1).type() != wire::Type::INT2) invalid("its quant_spec needs constant weights of 2 bits");
    Var weights = n[1];
    if (isCentred) {
        Tensor doubled(DataType::Int4, quants->sizes());
        for (int64_t i = 0; i < doubled.count(); ++i) doubled.setInteger(i, 2 * quants->integer(i) + 1);
        const Var scale = *quantParamsOf(n.scope(), n.indexOf(1)).scale;
        weights = dequantize(rows.constant(std::move(doubled)), {scale / 2, {}, 0});
    }
    return project(roundToFourBits(rows, 7 + spec.real("act_dilation")), weights);
}

Results fullyConnected(Operator& n) {
    const auto& o = n.options<wire::FullyConnected>();
    const bool isShuffled = o.format() == wire::WeightsFormat::SHUFFLED4x16INT8;
    if (!isShuffled && o.format() != wire::WeightsFormat::DEFAULT)
        unsupported("the format of its weights is not known");
    const Var rows =
        o.keeps_rank() && n[0].rank() > 1 ? n[0] : reshape(n[0], {n[0].integers({-1}), n.stored(1).size(1)});
    Var y = lengthOf(o.quant_spec()) > 0
                ? multiplyBySpec(n, rows, NamedOptions(bytesOf(o.quant_spec()), {"spec", "act_dilation"}))
                : multiply(n, rows, transpose(isShuffled ? unshuffledWeights(n) : n[1], {1, 0}));
    y = activate(plus(y, n.optional(2)), o.activation());
    return o.keeps_rank() && n[0].rank() == 1 ? toList(y) : y;
}

/// An int32 output holds the raw accumulators of the integer operands, whatever their scales and zero points.
Results batchMatMul(Operator& n) {
    const auto& o = n.options<wire::BatchMatMul>();
    const auto operand = [&](size_t input, bool transposes) {
        const Var x = n.output().type() == wire::Type::INT32 ? cast(n.stored(input), DataType::Int32) : n[input];
        return moveAxis(x, -1, transposes ? -2 : -1);
    };
    return multiply(n, operand(0, o.transposes_a()), operand(1, o.transposes_b()));
}

template <class Table, Interpolation Kind>
Results resizeOp(Operator& n) {
    const auto& o = n.options<Table>();
    ResizeOptions how = resizeOptionsOf(Kind, o.aligns_corners(), o.has_half_pixels());
    // TFLite computes the nearest pixel in float32, which at some ratios gives the pixel before the exact one.
    const auto nearest = [&](int64_t i, Var) {
        const Var size = toInteger(at(n[1], i));
        const auto span = [&](Var count) { return cast(o.aligns_corners() ? count - 1 : count, DataType::Float32); };
        const Var scale = span(n[0].size(1 + i)) / maximum(span(size), 1);
        const Var places = (cast(iota(size), DataType::Float32) + (o.has_half_pixels() ? 0.5 : 0)) * scale;
        return floor(cast(places, DataType::Float64) + (o.aligns_corners() ? 0.5 : 0));
    };
    const auto resized = [&](Var x) {
        return resize(x, {ResizeAxis::to(at(n[1], 0), x, 1), ResizeAxis::to(at(n[1], 1), x, 2)}, how);
    };
    if (Kind != Interpolation::Nearest) return inFloats(n[0], resized);
    how.adjust = nearest;
    return resized(n[0]);
}

Results l2Normalization(Operator& n) {
    return clampTo(n[0] / maximum(sqrt(sum(square(n[0]), {-1})), 1e-6), n.options<wire::L2Norm>().activation());
}

Results localResponseNorm(Operator& n) {
    const auto& o = n.options<wire::LocalResponseNorm>();
    return n[0] / pow(o.bias() + o.alpha() * sumNeighbours(square(n[0]), -1, o.radius(), o.radius()), o.beta());
}

}  // namespace

const Lowerings kLayerOps = {
    {"AVERAGE_POOL_2D", pool<Pool::Kind::Average>, kKeepsScale},
    {"BATCH_MATMUL", batchMatMul},
    {"CONV_2D", conv2d<wire::Conv>},
    {"CONV_3D", conv3d},
    {"CONV_3D_TRANSPOSE", transposeConv3d},
    {"DEPTHWISE_CONV_2D", conv2d<wire::Depthwise>},
    {"FULLY_CONNECTED", fullyConnected},
    {"L2_NORMALIZATION", l2Normalization},
    {"L2_POOL_2D", pool<Pool::Kind::Average, true>},
    {"LOCAL_RESPONSE_NORMALIZATION", localResponseNorm},
    {"LOG_SOFTMAX", [](Operator& n) -> Results { return logSoftmax(n[0], -1); }},
    {"MAX_POOL_2D", pool<Pool::Kind::Max>, kKeepsScale},
    {"RESIZE_BILINEAR", resizeOp<wire::ResizeBilinear, Interpolation::Linear>, kKeepsScale},
    {"RESIZE_NEAREST_NEIGHBOR", resizeOp<wire::ResizeNearest, Interpolation::Nearest>, kKeepsScale},
    {"SOFTMAX", [](Operator& n) -> Results { return softmax(times(n[0], n.options<wire::Softmax>().beta()), -1); }},
    {"TRANSPOSE_CONV", transposeConv2d},
};

Window windowOf(wire::Padding padding, const Sizes& strides, const Sizes& dilations) {
    if (padding != wire::Padding::SAME && padding != wire::Padding::VALID) unsupported("its padding is not known");
    return {strides,
            dilations,
            Sizes(2 * strides.size(), 0),
            padding == wire::Padding::SAME ? Window::Padding::SameAfter : Window::Padding::Explicit,
            false,
            true};
}

// The result starts at the end of the padding that the corresponding forward convolution would have.
Var transposeConv(Var x, Var weights, const Window& window, const Vars& sizes) {
    Vars starts;
    for (int64_t i = 0; i < std::ssize(sizes); ++i) {
        if (window.strides[i] < 1) invalid("the strides must be positive");
        const Var stride = x.integer(window.strides[i]);
        const Var span = (weights.size(2 + i) - 1) * x.integer(window.dilations[i]) + 1;
        const Var full = ((sizes[i] + stride - 1) / stride - 1) * stride + span;
        starts.push_back(window.padding == Window::Padding::SameAfter ? maximum(full - sizes[i], 0) / 2
                                                                      : x.integers({0}));
    }
    return convTranspose(x, weights, windowOf(wire::Padding::VALID, window.strides, window.dilations), 1, starts,
                         sizes);
}

}  // namespace minnow::impl::tflite
