// Lowers MNN's elementwise ops: unary and binary functions, activations, casts, conversions to and from int8, and
// random numbers.

#include "converter/lowering/random.hpp"
#include "converter/mnn/scope.hpp"

namespace minnow::impl::mnn {
namespace {

Results binaryOp(Operator& n) {
    const auto& parameter = n.parameter<wire::BinaryOp>();
    // In a static model, operands with equally many elements match one to one, whatever their shapes.
    const bool isFlat = n.scope().isStatic() && n[0].shape() != n[1].shape();
    const Var y =
        isFlat ? binary(parameter.function(), toList(n[0]), toList(n[1])) : binary(parameter.function(), n[0], n[1]);
    return parameter.activation() == wire::Activation::Relu && y.type() != DataType::Bool ? relu(y) : y;
}

Results eltwise(Operator& n) {
    constexpr std::array kFolds{Function::Mul, Function::Add, Function::Max, Function::Sub};
    const auto& parameter = n.parameter<wire::Eltwise>();
    const auto fold = static_cast<size_t>(parameter.fold());
    Vars inputs = n.inputs();
    for (int64_t i = 0; i < std::min<int64_t>(lengthOf(parameter.factors()), std::ssize(inputs)); ++i)
        inputs[i] = times(inputs[i], parameter.factors()->Get(i));
    return folded(kFolds.at(fold), inputs);
}

Results reluOp(Operator& n) {
    const float slope = n.parameter<wire::Relu>().slope();
    return slope == 0 ? relu(n[0]) : call(Function::LeakyRelu, {n[0], n[0].scalar(slope)});
}

/// Shapes a per-channel list to broadcast against the input. A stripped benchmark model has no list, and gets 0.5.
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

/// Shapes `list`, which has one value for all channels or one for each, to broadcast against the input.
Var forChannels(Operator& n, Var list) { return product(list.shape()) == 1 ? toScalar(list) : n.perChannel(list); }

/// Returns the scale and the zero point of FloatToInt8 or Int8ToFloat. The former multiplies by its scale.
std::pair<Var, Var> scaleAndZero(Operator& n) {
    const auto& p = n.parameter<wire::Int8Params>();
    const std::optional<Var> scales = n.weights().list(p.tensor_scales());
    if (!scales) invalid("it has no scale");
    return {forChannels(n, *scales), forChannels(n, n.weights().list(p.zeros()).value_or(scales->scalar(p.zero())))};
}

Results floatToInt8(Operator& n) {
    const auto& p = n.parameter<wire::Int8Params>();
    const auto [scale, zero] = scaleAndZero(n);
    return cast(clip(roundAway(n[0] * scale + zero), p.low(), p.high()), DataType::Int8);
}

Results int8ToFloat(Operator& n) {
    const auto [scale, zero] = scaleAndZero(n);
    return (cast(n[0], DataType::Float32) - zero) * scale;
}

/// A normal distribution has its mean in `low`, and its standard deviation in `high`. Two seeds of 0 mean that it is
/// unseeded.
template <bool IsNormal>
Results randomOp(Operator& n) {
    const auto& p = n.parameter<wire::Random>();
    const uint64_t both = uint64_t{static_cast<uint32_t>(p.second_seed())} << 32 | static_cast<uint32_t>(p.seed());
    const std::optional<uint64_t> seed = both != 0 ? std::optional(both) : std::nullopt;
    const Var shape = toList(toInteger(n[0]));
    const Var low = n.has(1) ? cast(n[1], DataType::Float32) : cast(shape, DataType::Float32).scalar(p.low());
    const Var high = n.has(1) ? cast(n[2], DataType::Float32) : low.scalar(p.high());
    const Var y = low + (IsNormal ? randomNormal(shape, seed) * high : randomUniform(shape, seed) * (high - low));
    const DataType type = toDataType(p.type());
    return isFloat(type) ? y : cast(floor(y), type);
}

}  // namespace

const Lowerings kElementwiseOps = {
    {Kind::BinaryOp, binaryOp},
    {Kind::Cast, castOp},
    {Kind::CastLike, [](Operator& n) -> Results { return cast(n[0], n[1].type()); }},
    {Kind::Dropout, [](Operator& n) -> Results { return n[0]; }},
    {Kind::ELU, [](Operator& n) -> Results { return elu(n[0], n.parameter<wire::Elu>().alpha()); }},
    {Kind::Eltwise, eltwise},
    {Kind::FloatToInt8, floatToInt8},
    {Kind::Int8ToFloat, int8ToFloat},
    {Kind::Identity, [](Operator& n) -> Results { return n.give(n.inputsFrom(0)); }},
    {Kind::PReLU, prelu},
    {Kind::RandomNormal, randomOp<true>},
    {Kind::RandomUniform, randomOp<false>},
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
    {Kind::UnaryOp, [](Operator& n) -> Results { return unary(n.parameter<wire::UnaryOp>().function(), n[0]); }},
};

Var unary(wire::Unary function, Var x) {
    using enum wire::Unary;
    constexpr std::pair<wire::Unary, Function> kPrimitives[] = {
        {Abs, Function::Abs},          {Neg, Function::Neg},
        {Floor, Function::Floor},      {Ceil, Function::Ceil},
        {Sqrt, Function::Sqrt},        {Exp, Function::Exp},
        {Log, Function::Log},          {Sin, Function::Sin},
        {Cos, Function::Cos},          {Atan, Function::Atan},
        {Log1p, Function::Log1p},      {Softplus, Function::Softplus},
        {Sign, Function::Sign},        {Erf, Function::Erf},
        {Expm1, Function::Expm1},      {Sigmoid, Function::Sigmoid},
        {Tanh, Function::Tanh},        {Gelu, Function::Gelu},
        {Silu, Function::Silu},        {HardSwish, Function::HardSwish},
        {GeluTanh, Function::GeluTanh}};
    for (const auto& [theirs, ours] : kPrimitives) {
        if (theirs == function) return call(ours, {x});
    }
    switch (function) {
        case Round: return roundAway(x);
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

Var binary(wire::Binary function, Var a, Var b) {
    using enum wire::Binary;
    a = cast(a, isFloat(b.type()) ? b.type() : a.type());
    b = cast(b, a.type());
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
        // For integers, MNN's FloorMod truncates and its Mod floors, which is the opposite of what they do for floats.
        case FloorMod: return isFloat(a.type()) ? a % b : call(Function::Fmod, {a, b});
        case Mod: return isFloat(a.type()) ? call(Function::Fmod, {a, b}) : a % b;
        case SquaredDifference: return square(a - b);
        case Atan2: return atan2(a, b);
        case LogicalOr: return !equal(a, 0) || !equal(b, 0);
        case LogicalXor: return !equal(a, b);
        case BitAnd: return call(Function::BitAnd, {a, b});
        case BitOr: return call(Function::BitOr, {a, b});
        case BitXor: return call(Function::BitXor, {a, b});
        case ShiftLeft: return call(Function::ShiftLeft, {a, b});
        case ShiftRight: return call(Function::ShiftRight, {a, b});
        case MulSilu: return a * call(Function::Silu, {b});
        default: unsupported("the function {} is not supported", static_cast<int>(function));
    }
}

}  // namespace minnow::impl::mnn
