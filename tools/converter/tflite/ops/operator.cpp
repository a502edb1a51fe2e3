// Implements the Operator of ops.hpp, which hands a TFLite op's inputs to its lowering. It decides whether a quantized
// input arrives as floats or as integers, and lowers a copy of complex numbers once for each part.

#include "converter/tflite/ops/ops.hpp"

namespace minnow::impl::tflite {

Operator::Operator(const wire::Operator& op, Scope& scope, Lowering::Kind kind, std::optional<int64_t> part)
    : op_(op), scope_(scope), kind_(kind), part_(part), inputs_(numbersOf(op.inputs())) {
    outputsShareScale_ = std::ranges::all_of(
        numbersOf(op.outputs()), [&](int64_t index) { return haveSameQuantParams(scope.tensor(index), output()); });
}

Vars Operator::lower(const wire::Operator& op, Scope& scope, const Lowering& lowering) {
    const auto lowerPart = [&](std::optional<int64_t> part) {
        Operator source(op, scope, lowering.kind, part);
        return lowering.lower(source).values;
    };
    if (lowering.kind != kCopies || lengthOf(op.outputs()) == 0 || !isComplex(scope.tensor(op.outputs()->Get(0))))
        return lowerPart(std::nullopt);
    Vars results = lowerPart(0);
    const Vars imaginary = lowerPart(1);
    for (size_t i = 0; i < results.size(); ++i) results[i] = stack({results[i], imaginary[i]}, -1);
    return results;
}

Var Operator::part(size_t input, int64_t part) const {
    if (!isComplex(this->input(input))) invalid("input {} must be complex", input);
    return pick(stored(input), -1, part);
}

// An op that keeps the scale still gets floats where possible, since backends look for int8 kernels between a
// Dequantize and a Quantize. Its input is dequantized with the output's parameters, so the two cancel.
Var Operator::operator[](size_t input) const {
    const wire::Tensor& tensor = this->input(input);
    if (isComplex(tensor)) {
        if (!part_) unsupported("it takes no complex numbers");
        return part(input, *part_);
    }
    if (kind_ == Lowering::Kind::Computes || isFloat(toDataType(output().type()))) return real(input);
    if (tensor.type() != output().type() || !outputsShareScale_) return stored(input);
    if (haveSameQuantParams(tensor, output())) return real(input);
    return dequantize(stored(input), quantParamsOf(scope_, outputIndex()));
}

void expectOutputType(const Operator& n, wire::Type type) {
    if (type != wire::Type::FLOAT32 && type != n.output().type())
        invalid("its options ask for {}, and its output is {}", EnumNameType(type), EnumNameType(n.output().type()));
}

}  // namespace minnow::impl::tflite
