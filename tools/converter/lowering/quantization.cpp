#include "converter/lowering/quantization.hpp"

#include "core/base/error.hpp"
#include "core/tensor/quantized_weights.hpp"

namespace minnow::impl::converter {
namespace {

/// Returns a scale or zero point as float32, shaped to broadcast against x.
Var spread(Var values, const TensorQuantParams& params, Var x) {
    values = cast(values, DataType::Float32);
    if (params.block < 0) invalid("the block size is negative");
    if (product(values.shape()) == 1) return toScalar(values);
    if (params.block > 0) return gather(values, params.axis, {iota(x.size(params.axis)) / x.integer(params.block)});
    return values.rank() == 1 ? alongAxis(values, x.axis(params.axis), x.rank()) : values;
}

Var convert(const Elementwise& op, Var x, const TensorQuantParams& params) {
    const Var scale = spread(*params.scale, params, x);
    const Var zero = spread(params.zeroPoint.value_or(x.integer(0)), params, x);
    if (op.function == Function::Quantize) return isFloat(op.castTo) ? x / scale + zero : add(op, {x, scale, zero});
    return isFloat(x.type()) ? (x - zero) * scale : add(op, {x, scale, zero});
}

/// Returns a constant scale or zero point with the rank of `quants`, as QuantizedWeights needs it. It keeps its stored
/// type.
Constant withRankOfQuants(const Tensor& values, const TensorQuantParams& params, Var quants) {
    Sizes sizes = values.sizes();
    if (values.count() == 1 || (params.block == 0 && sizes.size() == 1)) {
        sizes.assign(quants.rank(), 1);
        if (values.count() != 1) sizes[quants.axis(params.axis)] = values.count();
    }
    const QuantizedWeights* quantized = values.quantized();
    if (quantized && (quantized->scales || quantized->isTransposed))
        return withRankOfQuants(values.denseCopy(), params, quants);
    const Tensor& stored = quantized ? *quantized->quants : values;
    return std::make_shared<const Tensor>(stored.reinterpreted(stored.type(), sizes));
}

}  // namespace

Var quantize(Var x, const TensorQuantParams& params, DataType type) {
    return convert({Function::Quantize, type}, cast(x, DataType::Float32), params);
}

Var dequantize(Var quants, const TensorQuantParams& params) {
    const Var scale = *params.scale;
    const std::optional<Var>& zero = params.zeroPoint;
    const bool staysQuantized = QuantizedWeights::isQuantType(quants.type()) && quants.constant() && scale.constant() &&
                                scale.type() == DataType::Float32 && params.block >= 0 &&
                                (!zero || (zero->constant() && zero->type() == quants.type() &&
                                           (zero->constant()->count() == 1 || zero->shape() == scale.shape())));
    if (!staysQuantized) return convert({Function::Dequantize}, quants, params);
    const QuantizedWeights quantized{quants.constant(), withRankOfQuants(*scale.constant(), params, quants),
                                     zero ? withRankOfQuants(*zero->constant(), params, quants) : nullptr,
                                     params.block > 0 ? quants.axis(params.axis) : 0,
                                     std::max<int64_t>(params.block, 1)};
    return {quants.builder(), quants.builder().constant(Tensor::ofQuantized(quantized))};
}

}  // namespace minnow::impl::converter
