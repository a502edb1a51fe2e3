#include "converter/tflite/ops/ops.hpp"
#include "converter/tflite/tensors.hpp"

namespace minnow::impl::tflite {
namespace {

template <Function F>
Results direct(Operator& n) {
    return call(F, n.inputs());
}

template <Function F, class Table>
Results activated(Operator& n) {
    return activate(call(F, n.inputs()), n.options<Table>().activation());
}

/// What it does lies in the types of its input and output.
Results same(Operator& n) { return n[0]; }

/// A list of conditions chooses whole rows.
Results selectRows(Operator& n) {
    return select(n[0].rank() == 1 && n[1].rank() > 1 ? alongAxis(n[0], 0, n[1].rank()) : n[0], n[1], n[2]);
}

Var partOfInput(Operator& n, size_t part) { return n.scope().real(n.indexOf(0), part); }

constexpr Lowering kLowerings[] = {
    {"ABS", direct<Function::Abs>},
    {"ADD", activated<Function::Add, wire::Add>},
    {"ADD_N", [](Operator& n) -> Results { return folded(Function::Add, n.inputs()); }},
    {"ATAN2", [](Operator& n) -> Results { return atan2(n[0], n[1]); }},
    {"BITWISE_XOR", direct<Function::BitXor>},
    {"CAST", [](Operator& n) -> Results { return cast(n.stored(0), toDataType(n.output().type())); }},
    {"CEIL", direct<Function::Ceil>},
    {"COMPLEX_ABS", [](Operator& n) -> Results { return sqrt(square(n[0]) + square(partOfInput(n, 1))); }},
    {"COS", direct<Function::Cos>},
    {"DENSIFY", [](Operator& n) -> Results { return n.stored(0); }},
    {"DEQUANTIZE", same},
    {"DIV", activated<Function::Div, wire::Div>},
    {"ELU", [](Operator& n) -> Results { return elu(n[0], 1); }},
    {"EQUAL", direct<Function::Equal>},
    {"EXP", direct<Function::Exp>},
    {"FLOOR", direct<Function::Floor>},
    {"FLOOR_DIV", [](Operator& n) -> Results { return floorDivide(n[0], n[1]); }},
    {"FLOOR_MOD", direct<Function::Mod>},
    {"GELU",
     [](Operator& n) -> Results {
         return call(n.options<wire::Gelu>().is_approximate() ? Function::GeluTanh : Function::Gelu, {n[0]});
     }},
    {"GREATER", [](Operator& n) -> Results { return n[1] < n[0]; }},
    {"GREATER_EQUAL", [](Operator& n) -> Results { return n[1] <= n[0]; }},
    {"HARD_SWISH", direct<Function::HardSwish>},
    {"IMAG", [](Operator& n) -> Results { return partOfInput(n, 1); }},
    {"LEAKY_RELU",
     [](Operator& n) -> Results {
         return call(Function::LeakyRelu, {n[0], n[0].scalar(n.options<wire::LeakyRelu>().alpha())});
     }},
    {"LESS", direct<Function::Less>},
    {"LESS_EQUAL", direct<Function::LessOrEqual>},
    {"LOG", direct<Function::Log>},
    {"LOGICAL_AND", direct<Function::Min>},
    {"LOGICAL_NOT", direct<Function::Not>},
    {"LOGICAL_OR", direct<Function::Max>},
    {"LOGISTIC", direct<Function::Sigmoid>},
    {"MAXIMUM", direct<Function::Max>},
    {"MINIMUM", direct<Function::Min>},
    {"MUL", activated<Function::Mul, wire::Mul>},
    {"NEG", direct<Function::Neg>},
    {"NOT_EQUAL", [](Operator& n) -> Results { return !equal(n[0], n[1]); }},
    {"POW", [](Operator& n) -> Results { return power(n[0], n[1]); }},
    {"PRELU", direct<Function::LeakyRelu>},
    {"QUANTIZE", same},
    {"REAL", same},
    {"RELU", direct<Function::Relu>},
    {"RELU6", [](Operator& n) -> Results { return clip(n[0], 0, 6); }},
    {"RELU_0_TO_1", [](Operator& n) -> Results { return clip(n[0], 0, 1); }},
    {"RELU_N1_TO_1", [](Operator& n) -> Results { return clip(n[0], -1, 1); }},
    {"ROUND", direct<Function::Round>},
    {"RSQRT", [](Operator& n) -> Results { return 1 / sqrt(n[0]); }},
    {"SELECT", selectRows},
    {"SELECT_V2", direct<Function::Select>},
    {"SIGN", direct<Function::Sign>},
    {"SIN", direct<Function::Sin>},
    {"SQRT", direct<Function::Sqrt>},
    {"SQUARE", [](Operator& n) -> Results { return square(n[0]); }},
    {"SQUARED_DIFFERENCE", [](Operator& n) -> Results { return square(n[0] - n[1]); }},
    {"SUB", activated<Function::Sub, wire::Sub>},
    {"TANH", direct<Function::Tanh>},
};

}  // namespace

Var activate(Var x, wire::Activation activation) {
    switch (activation) {
        case wire::Activation::NONE: return x;
        case wire::Activation::RELU: return relu(x);
        case wire::Activation::RELU_N1_TO_1: return clip(x, -1, 1);
        case wire::Activation::RELU6: return clip(x, 0, 6);
        case wire::Activation::TANH: return tanh(x);
        default: unsupported("the activation {} is not supported", EnumNameActivation(activation));
    }
}

Lowerings elementwiseOps() { return kLowerings; }

}  // namespace minnow::impl::tflite
