#include "converter/onnx/ops/ops.hpp"
#include "converter/onnx/tensors.hpp"

namespace minnow::impl::onnx {
namespace {

template <Function F>
Results direct(SourceNode& n) {
    return call(F, n.inputs());
}

template <Function F>
Results swapped(SourceNode& n) {
    return call(F, {n[1], n[0]});
}

template <Function F>
Var folded(const Vars& inputs) {
    Var result = inputs[0];
    for (size_t i = 1; i < inputs.size(); ++i) result = call(F, {result, inputs[i]});
    return result;
}

template <Function F>
Results variadic(SourceNode& n) {
    return folded<F>(n.inputs());
}

Results clip(SourceNode& n) {
    const Var x = n[0];
    const auto bound = [&](std::string_view name, int index) -> std::optional<Var> {
        return n.has(name) ? x.scalar(n.real(name, 0)) : n.optional(index);
    };
    const std::optional<Var> low = bound("min", 1);
    const std::optional<Var> high = bound("max", 2);
    if (low && high) return call(Function::Clip, {x, *low, *high});
    if (low) return call(Function::Max, {x, *low});
    return high ? call(Function::Min, {x, *high}) : x;
}

Results castOp(SourceNode& n) {
    n.ignore("saturate");  // Both are for 8-bit floats alone.
    n.ignore("round_mode");
    return cast(n[0], n.has("to") ? toDataType(n.integer("to")) : n[1].type());
}

Results dropout(SourceNode& n) {
    n.ignore("ratio");
    n.ignore("seed");
    n.ignore("is_test");
    if (const auto training = n.optional(2);
        training && (!training->constant() || training->constant()->integer(0) != 0)) {
        unsupported("training is not supported");
    }
    return Vars{n[0], add(Expand{}, {cast(n[0].scalar(1), DataType::Bool), n[0].sizes()})};
}

Results pow(SourceNode& n) {
    const Constant exponent = n[1].constant();
    if (exponent && n[1].rank() == 0 && exponent->real(0) == 2) return n[0] * n[0];
    const DataType type = isFloat(n[0].type()) || !isFloat(n[1].type()) ? n[0].type() : DataType::Float64;
    return cast(call(Function::Pow, {cast(n[0], type), cast(n[1], type)}), n[0].type());
}

constexpr Lowering kLowerings[] = {
    {"Abs", direct<Function::Abs>},
    {"Add", direct<Function::Add>},
    {"And", direct<Function::Min>},
    {"Cast", castOp},
    {"CastLike", castOp},
    {"Ceil", direct<Function::Ceil>},
    {"Clip", clip},
    {"Div", direct<Function::Div>},
    {"Dropout", dropout},
    {"Elu", [](SourceNode& n) -> Results { return call(Function::Elu, {n[0], n[0].scalar(n.real("alpha", 1))}); }},
    {"Equal", direct<Function::Equal>},
    {"Erf", direct<Function::Erf>},
    {"Exp", direct<Function::Exp>},
    {"Floor", direct<Function::Floor>},
    {"Gelu",
     [](SourceNode& n) -> Results {
         return call(n.choice<Function>("approximate", {{"none", Function::Gelu}, {"tanh", Function::GeluTanh}}),
                     {n[0]});
     }},
    {"Greater", swapped<Function::Less>},
    {"GreaterOrEqual", swapped<Function::LessOrEqual>},
    {"HardSigmoid",
     [](SourceNode& n) -> Results {
         return call(Function::HardSigmoid,
                     {n[0], n[0].scalar(n.real("alpha", 0.2)), n[0].scalar(n.real("beta", 0.5))});
     }},
    {"HardSwish", direct<Function::HardSwish>},
    {"Identity", [](SourceNode& n) -> Results { return n[0]; }},
    {"LeakyRelu",
     [](SourceNode& n) -> Results { return call(Function::LeakyRelu, {n[0], n[0].scalar(n.real("alpha", 0.01))}); }},
    {"Less", direct<Function::Less>},
    {"LessOrEqual", direct<Function::LessOrEqual>},
    {"Log", direct<Function::Log>},
    {"Max", variadic<Function::Max>},
    {"Mean",
     [](SourceNode& n) -> Results {
         return folded<Function::Add>(n.inputs()) / static_cast<double>(n.inputs().size());
     }},
    {"Min", variadic<Function::Min>},
    {"Mul", direct<Function::Mul>},
    {"Neg", direct<Function::Neg>},
    {"Not", direct<Function::Not>},
    {"Or", direct<Function::Max>},
    {"PRelu", direct<Function::LeakyRelu>},
    {"Pow", pow},
    {"Reciprocal", [](SourceNode& n) -> Results { return 1 / n[0]; }},
    {"Relu", direct<Function::Relu>},
    {"Round", direct<Function::Round>},
    {"Sigmoid", direct<Function::Sigmoid>},
    {"Softplus", direct<Function::Softplus>},
    {"Sqrt", direct<Function::Sqrt>},
    {"Sub", direct<Function::Sub>},
    {"Sum", variadic<Function::Add>},
    {"Tanh", direct<Function::Tanh>},
    {"Where", direct<Function::Select>},
};

}  // namespace

Lowerings elementwiseOps() { return kLowerings; }

}  // namespace minnow::impl::onnx
