// Lowers the int8 ops: QuantizeLinear and DequantizeLinear (QDQ), the QLinear and Integer ops, and dynamic
// quantization. Each becomes its float form between a Dequantize and a Quantize, a pattern that backends match to run
// int8 kernels.

#include <algorithm>
#include <cmath>

#include "converter/lowering/quantization.hpp"
#include "converter/onnx/ops/ops.hpp"
#include "converter/onnx/small_types.hpp"

namespace minnow::impl::onnx {
namespace {

TensorQuantParams quantParamsOf(SourceNode& n) {
    return {n[1], n.optional(2), n.integer("axis", 1), n.integer("block_size", 0)};
}

/// Quantizes x to `small` if that is not null, and otherwise to `type`.
Item quantizeAs(Var x, const TensorQuantParams& params, DataType type, const SmallType* small, bool saturates = true) {
    if (!small && isFloat(type)) invalid("it cannot quantize to {}", nameOf(type));
    if (!small) return quantize(x, params, type);
    return {small->round(quantize(x, params, small->holder), saturates || !isFloat(small->holder)), small};
}

Items quantizeLinear(SourceNode& n) {
    if (!isFloat(n.type("precision", DataType::Float32))) unsupported("the precision must be a float");
    const DataType declared = n.type("output_dtype", DataType::UInt8);
    const SmallType* small = n.optional(2) ? n.item(2).smallType : findSmallType(n.integer("output_dtype", 0));
    return quantizeAs(n[0], quantParamsOf(n), n.optional(2) ? n[2].type() : declared, small, n.flag("saturate", true));
}

Items dequantizeLinear(SourceNode& n) {
    if (!isFloat(n.type("output_dtype", DataType::Float32))) unsupported("the output_dtype must be a float");
    return dequantize(n[0], quantParamsOf(n));
}

/// Quantizes x to uint8 by its own range, as DynamicQuantizeLinear does. Returns the values, the scale and the zero
/// point.
Vars quantizeByRange(Var x) {
    const Var low = minimum(least(x, axesOf(x.rank()), false), 0);
    const Var high = maximum(largest(x, axesOf(x.rank()), false), 0);
    const Var scale = select(low < high, (high - low) / 255, 1);
    const Var zero = quantize(-low, {scale}, DataType::UInt8);
    return {quantize(x, {scale, zero}, DataType::UInt8), scale, zero};
}

/// Dequantizes the input at `index` with the scale and zero point in the two inputs after it.
Var dequantizedInput(SourceNode& n, int index, int64_t axis = 1) {
    return dequantize(n[index], {n[index + 1], n.optional(index + 2), axis});
}

/// Quantizes y with the scale in the input at `index`, and the zero point in the next.
Item requantized(SourceNode& n, Var y, int index, int64_t axis = 1) {
    const Item like = n.item(n.optional(index + 1) ? index + 1 : 0);
    return quantizeAs(y, {n[index], n.optional(index + 1), axis}, like.tensor().type(), like.smallType);
}

/// Returns the quantized values minus their zero point as floats, by dequantizing with a scale of 1.
Var centered(Var quants, const std::optional<Var>& zero, int64_t axis) {
    const Var one = cast(quants.integer(1), DataType::Float32);
    return dequantize(quants, {zero ? expand(one, {zero->sizes()}) : one, zero, axis});
}

/// Returns whether float32 accumulators suffice for the dot products of 8-bit activations with each slice of `weights`
/// along `axis`. They are exact up to 2^24.
bool accumulatesInFloat(SourceNode& n, Var weights, int64_t axis) {
    constexpr double kExact = (1 << 24) / 255.0;
    if (n.isOnlyCastToFloat()) return true;
    const Constant values = weights.constant();
    if (weights.rank() < 2 || !isStatic(weights.shape())) return false;
    const Layout layout = Layout::dense(weights.shape());
    std::vector<double> sums(layout.shape[weights.axis(axis)].number());
    const int64_t stride = layout.strides[weights.axis(axis)].number();
    const std::vector<double> all = values ? values->reals() : std::vector<double>(product(layout.shape).number(), 255);
    for (int64_t i = 0; i < std::ssize(all); ++i) sums[i / stride % std::ssize(sums)] += std::abs(all[i]);
    return std::ranges::all_of(sums, [](double sum) { return sum <= kExact; });
}

Var asIntegers(SourceNode& n, Var y) { return n.isOnlyCastToFloat() ? y : cast(y, DataType::Int32); }

Items matMulInteger(SourceNode& n) {
    const Var a = centered(n[0], n.optional(2), -2);
    const Var b = centered(n[1], n.optional(3), -1);
    if (accumulatesInFloat(n, b, -1)) return asIntegers(n, matmul(a, b));
    return matmul(cast(a, DataType::Int32), cast(b, DataType::Int32));
}

/// If the sums are too long for float32, it adds those over each half of the input channels.
Var convolveIntegers(SourceNode& n, Var x, Var quants) {
    const Var weights = centered(quants, n.optional(3), 0);
    const bool fits = accumulatesInFloat(n, weights, 0);
    const int64_t half = !fits && quants.constant() && quants.rank() > 2 ? quants.shape()[1].number() / 2 : 0;
    if (half > 0 && n.integer("group", 1) == 1 && (!n.optional(2) || product(n[2].shape()) == 1)) {
        const auto part = [&](int64_t start, int64_t end) {
            return convolveIntegers(n, slice(x, 1, start, end), slice(quants, 1, start, end));
        };
        const Var first = part(0, half);
        return first + part(half, kEnd);
    }
    const DataType type = fits ? DataType::Float32 : DataType::Float64;
    return asIntegers(n, convolve(n, cast(centered(x, n.optional(2), 1), type), cast(weights, type)));
}

Items convInteger(SourceNode& n) { return convolveIntegers(n, n[0], n[1]); }

/// Dequantizes the int32 bias at `index`, if there is one. Its scale is the input's scale times that of the weights.
std::optional<Var> biasOf(SourceNode& n, int index) {
    return n.optional(index) ? std::optional(dequantize(n[index], {toScalar(n[1]) * n[4], std::nullopt, -1}))
                             : std::nullopt;
}

Items qLinearConv(SourceNode& n) {
    return requantized(n, withBias(convolve(n, dequantizedInput(n, 0), dequantizedInput(n, 3, 0)), biasOf(n, 8)), 6);
}

Items qGemm(SourceNode& n) {
    const bool isTransposed = n.flag("transB");
    const Var a = moveAxis(dequantizedInput(n, 0), n.flag("transA") ? 0 : 1, 1);
    const Var b = moveAxis(dequantizedInput(n, 3, isTransposed ? 0 : 1), isTransposed ? 0 : 1, 1);
    const Var y = times(plus(matmul(a, b), biasOf(n, 6)), n.real("alpha", 1));
    return n.optional(7) ? requantized(n, y, 7) : Item(y);
}

Items qLinearConcat(SourceNode& n) {
    Vars parts;
    for (int i = 2; i < n.inputCount(); i += 3) parts.push_back(dequantizedInput(n, i));
    return quantize(concat(parts, n.integer("axis")), {n[0], n[1]}, n[1].type());
}

Items qLinearSoftmax(SourceNode& n) {
    const Var x = dequantizedInput(n, 0);
    const int64_t axis = n.integer("axis", -1);
    return requantized(
        n, n.integer("opset") < 13 ? reshape(softmax(flatten(x, axis), 1), {x.sizes()}) : softmax(x, axis), 3);
}

template <bool IsGlobal>
Items qLinearAveragePool(SourceNode& n) {
    const int64_t channels = n.flag("channels_last") ? -1 : 1;
    const Var x = moveAxis(dequantizedInput(n, 0), channels, 1);
    return requantized(n, moveAxis(IsGlobal ? mean(x, axesFrom(x, 2)) : averagePool(n, x), 1, channels), 3);
}

Items dynamicQuantizeMatMul(SourceNode& n) {
    const Vars a = quantizeByRange(n[0]);
    return plus(matmul(dequantize(a[0], {a[1], a[2]}), dequantizedInput(n, 1, -1)), n.optional(4));
}

Items matMulIntegerToFloat(SourceNode& n) {
    return plus(matmul(dequantize(n[0], {n[2], n.optional(4), -1}), dequantize(n[1], {n[3], n.optional(5), -1})),
                n.optional(6));
}

Items lowerAs(SourceNode& n, Lowerings family, std::string_view op, std::vector<std::optional<Var>> inputs) {
    n.replaceInputs(std::move(inputs));
    return std::ranges::find(family, op, &Lowering::op)->lower(n);
}

Items qAttention(SourceNode& n) {
    return lowerAs(n, kMicrosoftOps, "com.microsoft.Attention",
                   {dequantize(n[0], {n[3], n.optional(6)}), dequantize(n[1], {n[4], n.optional(7)}), n[2],
                    n.optional(5), n.optional(8)});
}

Items qEmbedLayerNorm(SourceNode& n) {
    std::vector<std::optional<Var>> inputs{n[0], n.optional(1)};
    for (int i = 2; i < 7; ++i)
        inputs.push_back(n.optional(i) ? std::optional(dequantize(n[i], {n[6 + i], n[11 + i]})) : std::nullopt);
    inputs.push_back(n.optional(7));
    return lowerAs(n, kMicrosoftOps, "com.microsoft.EmbedLayerNormalization", inputs);
}

/// Lowers DynamicQuantizeLSTM as a float LSTM. Its two weights are transposed, and have a scale for each direction or
/// each column. The activations are not quantized.
Items dynamicQuantizeLstm(SourceNode& n) {
    std::vector<std::optional<Var>> inputs(8);
    for (int i = 0; i < std::ssize(inputs); ++i) inputs[i] = n.optional(i);
    for (const int i : {1, 2}) {
        const auto spread = [&](Var x) {
            return reshape(cast(x, DataType::Float32), {x.size(0), x.integers({1, -1})});
        };
        inputs[i] = moveAxis((cast(n[i], DataType::Float32) - spread(n[7 + 2 * i])) * spread(n[6 + 2 * i]), 1, 2);
    }
    return lowerAs(n, kRecurrentOps, "LSTM", inputs);
}

}  // namespace

const Lowerings kQuantizeOps = {
    {"ConvInteger", convInteger},
    {"DequantizeLinear", dequantizeLinear},
    {"DynamicQuantizeLinear", [](SourceNode& n) -> Items { return quantizeByRange(n[0]); }},
    {"MatMulInteger", matMulInteger},
    {"QLinearConv", qLinearConv},
    {"QLinearMatMul",
     [](SourceNode& n) -> Items {
         return requantized(n, matmul(dequantizedInput(n, 0, -2), dequantizedInput(n, 3, -1)), 6, -2);
     }},
    {"QuantizeLinear", quantizeLinear},
    {"com.microsoft.DequantizeLinear", dequantizeLinear},
    {"com.microsoft.DynamicQuantizeLSTM", dynamicQuantizeLstm},
    {"com.microsoft.DynamicQuantizeMatMul", dynamicQuantizeMatMul},
    {"com.microsoft.MatMulIntegerToFloat", matMulIntegerToFloat},
    {"com.microsoft.QAttention", qAttention},
    {"com.microsoft.QEmbedLayerNormalization", qEmbedLayerNorm},
    {"com.microsoft.QGemm", qGemm},
    {"com.microsoft.QLinearAdd",
     [](SourceNode& n) -> Items { return requantized(n, dequantizedInput(n, 0) + dequantizedInput(n, 3), 6); }},
    {"com.microsoft.QLinearAveragePool", qLinearAveragePool<false>},
    {"com.microsoft.QLinearConcat", qLinearConcat},
    {"com.microsoft.QLinearGlobalAveragePool", qLinearAveragePool<true>},
    {"com.microsoft.QLinearLeakyRelu",
     [](SourceNode& n) -> Items {
         return requantized(n, call(Function::LeakyRelu, {dequantizedInput(n, 0), n[1].scalar(n.real("alpha", 0.01))}),
                            3);
     }},
    {"com.microsoft.QLinearMul",
     [](SourceNode& n) -> Items { return requantized(n, dequantizedInput(n, 0) * dequantizedInput(n, 3), 6); }},
    {"com.microsoft.QLinearSigmoid",
     [](SourceNode& n) -> Items { return requantized(n, sigmoid(dequantizedInput(n, 0)), 3); }},
    {"com.microsoft.QLinearSoftmax", qLinearSoftmax},
    {"com.microsoft.QLinearWhere",
     [](SourceNode& n) -> Items {
         return requantized(n, select(n[0], dequantizedInput(n, 1), dequantizedInput(n, 4)), 7);
     }},
    {"com.microsoft.QuantizeLinear", quantizeLinear},
};

}  // namespace minnow::impl::onnx
