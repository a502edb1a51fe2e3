#include "converter/mnn/ops/ops.hpp"

namespace minnow::impl::mnn {
namespace {

using wire::Kind;

Var binary(wire::Binary function, Var a, Var b) {
    using enum wire::Binary;
    switch (function) {
        case Add: return a + b;
        case Sub: return a - b;
        case Mul: return a * b;
        case Div:
        case RealDiv: return a / b;
        case Pow: return power(a, b);
        case OldMin:
        case Minimum: return minimum(a, b);
        case OldMax:
        case Maximum: return maximum(a, b);
        case Greater: return b < a;
        case GreaterEqual: return b <= a;
        case Less: return a < b;
        case LessEqual: return a <= b;
        case Equal: return equal(a, b);
        case NotEqual: return !equal(a, b);
        case FloorDiv: return floorDivide(a, b);
        case FloorMod: return a % b;
        case Mod: return isFloat(a.type()) ? call(Function::Fmod, {a, b}) : a % b;
        case SquaredDifference: return square(a - b);
        case Atan2: return atan2(a, b);
        case LogicalOr: return !equal(a, 0) || !equal(b, 0);
        case LogicalXor: return !equal(equal(a, 0), equal(b, 0));
        case BitAnd: return call(Function::BitAnd, {a, b});
        case BitOr: return call(Function::BitOr, {a, b});
        case BitXor: return call(Function::BitXor, {a, b});
        case ShiftLeft: return call(Function::ShiftLeft, {a, b});
        case ShiftRight: return call(Function::ShiftRight, {a, b});
        case MulSilu: return a * call(Function::Silu, {b});
        default: unsupported("the function {} is not supported", static_cast<int>(function));
    }
}

Results binaryOp(Operator& n) {
    const auto& parameter = n.parameter<wire::BinaryOp>();
    const DataType type = isFloat(n[1].type()) ? n[1].type() : n[0].type();
    const Var y = binary(parameter.function(), cast(n[0], type), cast(n[1], type));
    return parameter.relu() == 1 ? relu(y) : y;
}

Results unaryOp(Operator& n) {
    using enum wire::Unary;
    constexpr std::pair<wire::Unary, Function> kPrimitives[] = {
        {Abs, Function::Abs},          {Neg, Function::Neg},         {Floor, Function::Floor},
        {Ceil, Function::Ceil},        {Sqrt, Function::Sqrt},       {Exp, Function::Exp},
        {Log, Function::Log},          {Sin, Function::Sin},         {Cos, Function::Cos},
        {Atan, Function::Atan},        {Log1p, Function::Log1p},     {Softplus, Function::Softplus},
        {Sign, Function::Sign},        {Round, Function::Round},     {Erf, Function::Erf},
        {Expm1, Function::Expm1},      {Sigmoid, Function::Sigmoid}, {Tanh, Function::Tanh},
        {Gelu, Function::Gelu},        {Silu, Function::Silu},       {HardSwish, Function::HardSwish},
        {GeluTanh, Function::GeluTanh}};
    const wire::Unary function = n.parameter<wire::UnaryOp>().function();
    const Var x = n[0];
    for (const auto& [theirs, ours] : kPrimitives) {
        if (theirs == function) return call(ours, {x});
    }
    switch (function) {
        case Square: return square(x);
        case Rsqrt: return 1 / sqrt(x);
        case Reciprocal: return 1 / x;
        case Tan: return tan(x);
        case Asin: return asin(x);
        case Acos: return acos(x);
        case Sinh: return sinh(x);
        case Cosh: return cosh(x);
        case Asinh: return asinh(x);
        case Acosh: return acosh(x);
        case Atanh: return atanh(x);
        case Erfc: return 1 - call(Function::Erf, {x});
        default:
            unsupported("the function {} ({}) is not supported", EnumNameUnary(function), static_cast<int>(function));
    }
}

Results eltwise(Operator& n) {
    constexpr std::array kFolds{Function::Mul, Function::Add, Function::Max, Function::Sub};
    const auto& parameter = n.parameter<wire::Eltwise>();
    const auto fold = static_cast<size_t>(parameter.fold());
    if (fold >= kFolds.size()) unsupported("the function {} is not supported", fold);
    Vars inputs = n.inputs();
    for (int64_t i = 0; i < std::min<int64_t>(lengthOf(parameter.factors()), std::ssize(inputs)); ++i)
        inputs[i] = times(inputs[i], parameter.factors()->Get(i));
    return folded(kFolds[fold], inputs);
}

Results reluOp(Operator& n) {
    const float slope = n.parameter<wire::Relu>().slope();
    return slope == 0 ? relu(n[0]) : call(Function::LeakyRelu, {n[0], n[0].scalar(slope)});
}

/// A benchmark model has no values for its channels.
Var perChannel(Operator& n, const std::optional<Var>& list) {
    if (!list && !n.weights().areStripped()) invalid("its values are missing");
    return n.perChannel(list.value_or(expand(n[0].scalar(0.5), {n[0].size(n.hasChannelsLast() ? -1 : 1)})));
}

Results prelu(Operator& n) {
    return call(Function::LeakyRelu, {n[0], perChannel(n, n.weights().list(n.parameter<wire::PRelu>().slopes()))});
}

Results scale(Operator& n) {
    const auto& parameter = n.parameter<wire::Scale>();
    const Var y = n[0] * perChannel(n, n.weights().list(parameter.scales(), parameter.external(), 0));
    const std::optional<Var> bias = n.weights().list(parameter.bias(), parameter.external(), 1);
    return bias ? y + n.perChannel(*bias) : y;
}

Results castOp(Operator& n) {
    const wire::Type target = n.parameter<wire::Cast>().target();
    return cast(n[0], target == wire::Type::Bool ? DataType::Bool : toDataType(target));
}

constexpr Lowering kLowerings[] = {
    {Kind::BinaryOp, binaryOp},
    {Kind::Cast, castOp},
    {Kind::CastLike, [](Operator& n) -> Results { return cast(n[0], n[1].type()); }},
    {Kind::Dropout, [](Operator& n) -> Results { return n[0]; }},
    {Kind::ELU, [](Operator& n) -> Results { return elu(n[0], n.parameter<wire::Elu>().alpha()); }},
    {Kind::Eltwise, eltwise},
    {Kind::Identity, [](Operator& n) -> Results { return n.inputs(); }},
    {Kind::PReLU, prelu},
    {Kind::ReLU, reluOp},
    {Kind::ReLU6,
     [](Operator& n) -> Results {
         return clip(n[0], n.parameter<wire::Clip>().low(), n.parameter<wire::Clip>().high());
     }},
    {Kind::Scale, scale},
    {Kind::Select,
     [](Operator& n) -> Results { return select(cast(n[0], DataType::Bool), n[1], cast(n[2], n[1].type())); }},
    {Kind::Selu,
     [](Operator& n) -> Results {
         return elu(n[0], n.parameter<wire::Selu>().alpha()) * n.parameter<wire::Selu>().scale();
     }},
    {Kind::Sigmoid, [](Operator& n) -> Results { return sigmoid(n[0]); }},
    {Kind::TanH, [](Operator& n) -> Results { return tanh(n[0]); }},
    {Kind::UnaryOp, unaryOp},
};

}  // namespace

Lowerings elementwiseOps() { return kLowerings; }

}  // namespace minnow::impl::mnn
