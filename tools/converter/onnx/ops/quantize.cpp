#include <cmath>

#include "converter/onnx/ops/ops.hpp"

namespace minnow::impl::onnx {
namespace {

/// A scale or zero point, shaped to broadcast against x: one for all, one for each position on an axis, or for a block.
Var parameter(SourceNode& n, Var values, Var x) {
    const int64_t axis = n.integer("axis", 1);
    const int64_t block = n.integer("block_size", 0);
    if (block < 0) invalid("the block_size is negative");
    if (product(values.shape()) == 1) return toScalar(values);
    return block > 0 ? gather(values, axis, {iota(x.size(axis)) / x.integer(block)})
                     : alongAxis(values, x.axis(axis), x.rank());
}

Var toReal(Var x) { return cast(x, DataType::Float32); }

Var quantize(Var steps, Var zero) { return saturate(round(steps) + cast(zero, steps.type()), zero.type()); }

Items quantizeLinear(SourceNode& n) {
    n.ignore("saturate");  // It is for 8-bit floats alone.
    if (!isFloat(n.type("precision", DataType::Float32))) unsupported("the precision must be a float");
    const Var none = cast(n[0].scalar(0), n.type("output_dtype", DataType::UInt8));
    return quantize(toReal(n[0]) / parameter(n, toReal(n[1]), n[0]), parameter(n, n.optional(2).value_or(none), n[0]));
}

Items dequantizeLinear(SourceNode& n) {
    if (!isFloat(n.type("output_dtype", DataType::Float32))) unsupported("the output_dtype must be a float");
    const Var x = n.optional(2) ? toReal(n[0]) - parameter(n, toReal(n[2]), n[0]) : toReal(n[0]);
    return x * parameter(n, n[1], x);
}

Items dynamicQuantizeLinear(SourceNode& n) {
    const Var low = minimum(least(n[0], axesOf(n[0].rank()), false), 0);
    const Var high = maximum(largest(n[0], axesOf(n[0].rank()), false), 0);
    const Var scale = select(low < high, high - low, 1) / 255;
    const Var zero = saturate(round(-low / scale), DataType::UInt8);
    return Vars{quantize(n[0] / scale, zero), scale, zero};
}

/// A list of parameters lies along `axis`, and any others are shaped already.
Var along(Var values, Var x, int64_t axis) {
    if (product(values.shape()) == 1) return toScalar(values);
    return values.rank() == 1 ? alongAxis(values, x.axis(axis), x.rank()) : values;
}

Var centered(SourceNode& n, int index, int zero, int64_t axis, DataType type) {
    const Var x = cast(n[index], type);
    return n.optional(zero) ? x - along(cast(n[zero], type), x, axis) : x;
}

Var integerProduct(SourceNode& n, int a, int aZero, int b, int bZero) {
    return matmul(centered(n, a, aZero, -2, DataType::Int32), centered(n, b, bZero, -1, DataType::Int32));
}

/// A float64 holds every sum exactly.
Var integerConv(SourceNode& n, int x, int xZero, int w, int wZero) {
    return cast(convolve(n, centered(n, x, xZero, 1, DataType::Float64), centered(n, w, wZero, 0, DataType::Float64)),
                DataType::Int32);
}

Items qLinearMatMul(SourceNode& n) {
    const Var y = toReal(integerProduct(n, 0, 2, 3, 5));
    return quantize(y * (along(n[1], y, -2) * along(n[4], y, -1) / along(n[6], y, -2)), along(n[7], y, -2));
}

Items qLinearConv(SourceNode& n) {
    const Var y = toReal(withBias(integerConv(n, 0, 2, 3, 5), n.optional(8)));
    return quantize(y * (toScalar(n[1]) * along(n[4], y, 1) / toScalar(n[6])), toScalar(n[7]));
}

constexpr Lowering kLowerings[] = {
    {"ConvInteger", [](SourceNode& n) -> Items { return integerConv(n, 0, 2, 1, 3); }},
    {"DequantizeLinear", dequantizeLinear},
    {"DynamicQuantizeLinear", dynamicQuantizeLinear},
    {"MatMulInteger", [](SourceNode& n) -> Items { return integerProduct(n, 0, 2, 1, 3); }},
    {"QLinearConv", qLinearConv},
    {"QLinearMatMul", qLinearMatMul},
    {"QuantizeLinear", quantizeLinear},
};

}  // namespace

Var saturate(Var x, DataType type) {
    if (isFloat(type)) unsupported("{} is not supported here, only integers", nameOf(type));
    const double range = std::ldexp(1, bitsOf(type));
    const double low = isSigned(type) ? -range / 2 : 0;
    return cast(clip(x, low, low + range - 1), type);
}

Lowerings quantizeOps() { return kLowerings; }

}  // namespace minnow::impl::onnx
