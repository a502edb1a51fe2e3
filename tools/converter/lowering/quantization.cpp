#include "converter/lowering/quantization.hpp"

#include "core/base/error.hpp"
#include "core/graph/packing.hpp"

namespace minnow::impl::converter {
namespace {

/// A scale or zero point as float32, shaped to broadcast against x.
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

/// The same for a Packing, which keeps its type.
Constant packed(const Tensor& values, const Scaling& scaling, Var codes) {
    Sizes sizes = values.sizes();
    if (values.count() == 1 || (scaling.block == 0 && sizes.size() == 1)) {
        sizes.assign(codes.rank(), 1);
        if (values.count() != 1) sizes[codes.axis(scaling.axis)] = values.count();
    }
    const Packing* packing = values.packing();
    if (packing && (packing->scales || packing->isTransposed)) return packed(values.expanded(), scaling, codes);
    const Tensor& stored = packing ? *packing->codes : values;
    return std::make_shared<const Tensor>(stored.seenAs(stored.type(), sizes));
}

}  // namespace

Var quantize(Var x, const Scaling& scaling, DataType type) {
    return convert({Function::Quantize, type}, cast(x, DataType::Float32), scaling);
}

Var dequantize(Var codes, const Scaling& scaling) {
    const auto& [scale, zero, axis, block] = scaling;
    const bool isPacked = Packing::isCode(codes.type()) && codes.constant() && scale.constant() &&
                          scale.type() == DataType::Float32 && block >= 0 &&
                          (!zero || (zero->constant() && zero->type() == codes.type() &&
                                     (zero->constant()->count() == 1 || zero->shape() == scale.shape())));
    if (!isPacked) return convert({Function::Dequantize}, codes, scaling);
    const Packing packing{codes.constant(), packed(*scale.constant(), scaling, codes),
                          zero ? packed(*zero->constant(), scaling, codes) : nullptr, block > 0 ? codes.axis(axis) : 0,
                          std::max<int64_t>(block, 1)};
    return {codes.builder(), codes.builder().constant(Tensor::packed(packing))};
}

}  // namespace minnow::impl::converter
