// Lowers the elementwise ops: arithmetic, comparisons, logic, activations, Cast, Clip and Where. Most are one scalar
// function of the Elementwise primitive.

#include <algorithm>
#include <cmath>

#include "converter/lowering/functions.hpp"
#include "converter/onnx/ops/ops.hpp"
#include "converter/onnx/small_types.hpp"

namespace minnow::impl::onnx {
namespace {

template <Function F>
Items direct(SourceNode& n) {
    return call(F, n.inputs());
}

template <Var (*Composite)(Var)>
Items unary(SourceNode& n) {
    return Composite(n[0]);
}

Items activation(SourceNode& n) {
    const auto given = [&](std::string_view name) {
        return n.has(name) ? std::vector{n.real(name, 0)} : std::vector<double>();
    };
    std::vector<double> alphas = given("alpha");
    std::vector<double> betas = given("beta");
    return activate(qualifiedOp(n.proto()), n[0], alphas, betas);
}

Items clipOp(SourceNode& n) {
    const Var x = n[0];
    const auto bound = [&](std::string_view name, int index) {
        return n.has(name) ? x.scalar(n.real(name, 0)) : n.optional(index);
    };
    const std::optional<Var> low = bound("min", 1);
    const std::optional<Var> high = bound("max", 2);
    if (low && high) return clip(x, *low, *high);
    if (low) return maximum(x, *low);
    return high ? minimum(x, *high) : x;
}

Items castOp(SourceNode& n) {
    const bool saturates = n.flag("saturate", true);  // This and the mode apply only to small floats.
    const std::string mode = n.text("round_mode", "up");
    const SmallType* small = n.has("to") ? findSmallType(n.integer("to")) : n.item(1).smallType;
    if (small) return Item(small->round(n[0], saturates && isFloat(small->holder), mode), small);
    return cast(n[0], n.has("to") ? n.type("to") : n[1].type());
}

Items bitCast(SourceNode& n) {
    if (n.item(0).smallType || findSmallType(n.integer("to")))
        unsupported("floats of 8 bits or fewer and 2-bit integers are not supported");
    return add(Elementwise{Function::BitCast, n.type("to")}, {n[0]});
}

Var gelu(SourceNode& n) {
    return call(n.choice<Function>("approximate", {{"none", Function::Gelu}, {"tanh", Function::GeluTanh}}), {n[0]});
}

Var swish(SourceNode& n) { return n[0] * sigmoid(times(n[0], n.real("alpha", 1))); }

Items dropout(SourceNode& n) {
    for (const char* name : {"ratio", "seed", "is_test"}) n.ignore(name);
    if (const auto training = n.optional(2);
        training && (!training->constant() || training->constant()->integer(0) != 0)) {
        unsupported("training is not supported");
    }
    return Vars{n[0], expand(cast(n[0].scalar(1), DataType::Bool), {n[0].sizes()})};
}

Items celu(SourceNode& n) {
    const double alpha = n.real("alpha", 1);
    return select(n[0] < 0, alpha * expm1(n[0] / alpha), n[0]);
}

/// Lowers PRelu. Before opset 7, a 1-D slope has one value for each channel instead of broadcasting from the last axis.
Items prelu(SourceNode& n) {
    const bool isPerChannel = n.opset() < 7 && n[1].rank() == 1 && n[0].rank() > 2;
    return call(Function::LeakyRelu, {n[0], isPerChannel ? alongAxis(n[1], 1, n[0].rank()) : n[1]});
}

Items shrink(SourceNode& n) {
    const Var x = isFloat(n[0].type()) ? n[0] : cast(n[0], DataType::Float64);
    const double bias = n.real("bias", 0);
    const double limit = n.real("lambd", 0.5);
    return cast(select(x < -limit, x + bias, select(limit < x, x - bias, 0)), n[0].type());
}

Items isInf(SourceNode& n) {
    return equal(n[0], n.flag("detect_positive", true) ? INFINITY : NAN) ||
           equal(n[0], n.flag("detect_negative", true) ? -INFINITY : NAN);
}

}  // namespace

const Lowerings kElementwiseOps = {
    {"Abs", direct<Function::Abs>},
    {"Acos", unary<acos>},
    {"Acosh", unary<acosh>},
    {"Add", direct<Function::Add>},
    {"And", direct<Function::Min>},
    {"Asin", unary<asin>},
    {"Asinh", unary<asinh>},
    {"Atan", direct<Function::Atan>},
    {"Atanh", unary<atanh>},
    {"BitCast", bitCast},
    {"BitShift",
     [](SourceNode& n) -> Items {
         return call(n.choice<Function>("direction", {{"LEFT", Function::ShiftLeft}, {"RIGHT", Function::ShiftRight}}),
                     n.inputs());
     }},
    {"BitwiseAnd", direct<Function::BitAnd>},
    {"BitwiseNot",
     [](SourceNode& n) -> Items { return call(Function::BitXor, {n[0], cast(n[0].integer(-1), n[0].type())}); }},
    {"BitwiseOr", direct<Function::BitOr>},
    {"BitwiseXor", direct<Function::BitXor>},
    {"Cast", castOp},
    {"CastLike", castOp},
    {"Ceil", direct<Function::Ceil>},
    {"Celu", celu},
    {"Clip", clipOp},
    {"Cos", direct<Function::Cos>},
    {"Cosh", unary<cosh>},
    {"Div", direct<Function::Div>},
    {"Dropout", dropout},
    {"Elu", activation},
    {"Equal", direct<Function::Equal>},
    {"Erf", direct<Function::Erf>},
    {"Exp", direct<Function::Exp>},
    {"Expm1", direct<Function::Expm1>},
    {"Floor", direct<Function::Floor>},
    {"GeGLU", [](SourceNode& n) -> Items { return gelu(n) * n[1]; }},
    {"Gelu", [](SourceNode& n) -> Items { return gelu(n); }},
    {"Greater", [](SourceNode& n) -> Items { return n[1] < n[0]; }},
    {"GreaterOrEqual", [](SourceNode& n) -> Items { return n[1] <= n[0]; }},
    {"HardSigmoid", activation},
    {"HardSwish", direct<Function::HardSwish>},
    {"Identity", [](SourceNode& n) -> Items { return n.item(0); }},
    {"IsInf", isInf},
    {"IsNaN", [](SourceNode& n) -> Items { return !equal(n[0], n[0]); }},
    {"LeakyRelu", activation},
    {"Less", direct<Function::Less>},
    {"LessOrEqual", direct<Function::LessOrEqual>},
    {"Log", direct<Function::Log>},
    {"Log1p", direct<Function::Log1p>},
    {"Max", [](SourceNode& n) -> Items { return folded(Function::Max, n.inputs()); }},
    {"Mean", [](SourceNode& n) -> Items { return folded(Function::Add, n.inputs()) / n.inputCount(); }},
    {"Min", [](SourceNode& n) -> Items { return folded(Function::Min, n.inputs()); }},
    {"Mish", [](SourceNode& n) -> Items { return n[0] * tanh(call(Function::Softplus, {n[0]})); }},
    {"Mod", [](SourceNode& n) -> Items { return call(n.flag("fmod") ? Function::Fmod : Function::Mod, n.inputs()); }},
    {"Mul", direct<Function::Mul>},
    {"Neg", direct<Function::Neg>},
    {"Not", direct<Function::Not>},
    {"Or", direct<Function::Max>},
    {"PRelu", prelu},
    {"Pow", [](SourceNode& n) -> Items { return power(n[0], n[1]); }},
    {"Reciprocal", [](SourceNode& n) -> Items { return 1 / n[0]; }},
    {"Relu", direct<Function::Relu>},
    {"Round", direct<Function::Round>},
    {"Selu",
     [](SourceNode& n) -> Items {
         return elu(n[0], n.real("alpha", 1.6732632423543772)) * n.real("gamma", 1.0507009873554805);
     }},
    {"Shrink", shrink},
    {"Sigmoid", direct<Function::Sigmoid>},
    {"Sign", direct<Function::Sign>},
    {"Sin", direct<Function::Sin>},
    {"Sinh", unary<sinh>},
    {"Softplus", direct<Function::Softplus>},
    {"Softsign", activation},
    {"Sqrt", direct<Function::Sqrt>},
    {"Sub", direct<Function::Sub>},
    {"Sum", [](SourceNode& n) -> Items { return folded(Function::Add, n.inputs()); }},
    {"SwiGLU", [](SourceNode& n) -> Items { return swish(n) * n[1]; }},
    {"Swish", [](SourceNode& n) -> Items { return swish(n); }},
    {"Tan", unary<tan>},
    {"Tanh", direct<Function::Tanh>},
    {"ThresholdedRelu", activation},
    {"Where", direct<Function::Select>},
    {"Xor", [](SourceNode& n) -> Items { return !equal(n[0], n[1]); }},
};

Var activate(std::string name, Var x, std::vector<double>& alphas, std::vector<double>& betas) {
    const auto take = [&](std::vector<double>& list, double fallback) {
        if (list.empty()) return x.scalar(fallback);
        const Var first = x.scalar(list[0]);
        list.erase(list.begin());
        return first;
    };
    std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
    if (name == "relu") return call(Function::Relu, {x});
    if (name == "tanh") return tanh(x);
    if (name == "sigmoid") return sigmoid(x);
    if (name == "softplus") return call(Function::Softplus, {x});
    if (name == "softsign") return x / (1 + abs(x));
    if (name == "elu") return call(Function::Elu, {x, take(alphas, 1)});
    if (name == "leakyrelu") return call(Function::LeakyRelu, {x, take(alphas, 0.01)});
    if (name == "thresholdedrelu") return select(take(alphas, 1) < x, x, 0);
    if (name == "hardsigmoid") return call(Function::HardSigmoid, {x, take(alphas, 0.2), take(betas, 0.5)});
    if (name == "clip") return clip(x, take(alphas, -INFINITY), take(betas, INFINITY));
    if (name == "affine") return x * take(alphas, 1) + take(betas, 0);
    if (name == "scaledtanh") return take(alphas, 1) * tanh(x * take(betas, 1));
    unsupported("the activation \"{}\" is not supported", name);
}

}  // namespace minnow::impl::onnx
