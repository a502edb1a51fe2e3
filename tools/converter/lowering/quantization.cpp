#include "converter/lowering/quantization.hpp"

#include "core/base/error.hpp"
#include "core/tensor/quantized_weights.hpp"

namespace minnow::impl::converter {
namespace {

/// Returns a scale or zero point as float32, shaped to broadcast against x.
Var spread(Var values, const Scaling& scaling, Var x) {
    values = cast(values, DataType::Float32);
    if (scaling.block < 0) invalid("the block size is negative");
    if (product(values.shape()) == 1) return toScalar(values);
    if (scaling.block > 0) return gather(values, scaling.axis, {iota(x.size(scaling.axis)) / x.integer(scaling.block)});
    return values.rank() == 1 ? alongAxis(values, x.axis(scaling.axis), x.rank()) : values;
}

Var convert(const Elementwise& op, Var x, const Scaling& scaling) {
    const Var scale = spread(scaling.scale, scaling, x);
    const Var zero = spread(scaling.zero.value_or(x.integer(0)), scaling, x);
    if (op.function == Function::Quantize) return isFloat(op.castTo) ? x / scale + zero : add(op, {x, scale, zero});
    return isFloat(x.type()) ? (x - zero) * scale : add(op, {x, scale, zero});
}

/// Returns a constant scale or zero point with the rank of `quants`, as QuantizedWeights needs it. It keeps its stored
/// type.
Constant packed(const Tensor& values, const Scaling& scaling, Var quants) {
    Sizes sizes = values.sizes();
    if (values.count() == 1 || (scaling.block == 0 && sizes.size() == 1)) {
        sizes.assign(quants.rank(), 1);
        if (values.count() != 1) sizes[quants.axis(scaling.axis)] = values.count();
    }
    const QuantizedWeights* quantized = values.quantized();
    if (quantized && (quantized->scales || quantized->isTransposed)) return packed(values.denseCopy(), scaling, quants);
    const Tensor& stored = quantized ? *quantized->quants : values;
    return std::make_shared<const Tensor>(stored.seenAs(stored.type(), sizes));
}

}  // namespace

Var quantize(Var x, const Scaling& scaling, DataType type) {
    return convert({Function::Quantize, type}, cast(x, DataType::Float32), scaling);
}

Var dequantize(Var quants, const Scaling& scaling) {
    const auto& [scale, zero, axis, block] = scaling;
    const bool isPacked = QuantizedWeights::isQuantType(quants.type()) && quants.constant() && scale.constant() &&
                          scale.type() == DataType::Float32 && block >= 0 &&
                          (!zero || (zero->constant() && zero->type() == quants.type() &&
                                     (zero->constant()->count() == 1 || zero->shape() == scale.shape())));
    if (!isPacked) return convert({Function::Dequantize}, quants, scaling);
    const QuantizedWeights quantized{quants.constant(), packed(*scale.constant(), scaling, quants),
                                     zero ? packed(*zero->constant(), scaling, quants) : nullptr,
                                     block > 0 ? quants.axis(axis) : 0, std::max<int64_t>(block, 1)};
    return {quants.builder(), quants.builder().constant(Tensor::ofQuantized(quantized))};
}

}  // namespace minnow::impl::converter
