// Lowers TFLite's elementwise ops: arithmetic, comparisons, logic and activations. It also applies the fused
// activations of the other families.

#include "converter/tflite/ops/ops.hpp"

namespace minnow::impl::tflite {
namespace {

template <Function F>
Results direct(Operator& n) {
    return call(F, n.inputs());
}

template <Function F, class Table>
Results activated(Operator& n) {
    return clampTo(call(F, n.inputs()), n.options<Table>().activation());
}

Results multiply(Operator& n) {
    if (!isComplex(n.output())) return activated<Function::Mul, wire::Mul>(n);
    const auto product = [&](int64_t first, int64_t second) { return n.part(0, first) * n.part(1, second); };
    return stack({product(0, 0) - product(1, 1), product(0, 1) + product(1, 0)}, -1);
}

/// The shift count is clamped between 0 and one less than the type's width.
Results shiftRight(Operator& n) {
    return call(Function::ShiftRight, {n.stored(0), clip(n.stored(1), 0, bitsOf(n.stored(1).type()) - 1)});
}

/// A condition of rank 1 selects whole rows.
Results selectRows(Operator& n) {
    return select(n[0].rank() == 1 && n[1].rank() > 1 ? alongAxis(n[0], 0, n[1].rank()) : n[0], n[1], n[2]);
}

}  // namespace

const Lowerings kElementwiseOps = {
    {"ABS", direct<Function::Abs>},
    {"ADD", activated<Function::Add, wire::Add>},
    {"ADD_N", [](Operator& n) -> Results { return folded(Function::Add, n.inputs()); }},
    {"ATAN2", [](Operator& n) -> Results { return atan2(n[0], n[1]); }},
    {"BITWISE_XOR", onStoredValues<Function::BitXor>},
    {"CEIL", direct<Function::Ceil>},
    {"COS", direct<Function::Cos>},
    {"DIV", activated<Function::Div, wire::Div>},
    {"ELU", [](Operator& n) -> Results { return elu(n[0], 1); }},
    {"EQUAL", direct<Function::Equal>},
    {"EXP", direct<Function::Exp>},
    {"FLOOR", direct<Function::Floor>},
    {"FLOOR_DIV", [](Operator& n) -> Results { return floorDivide(n.stored(0), n.stored(1)); }},
    {"FLOOR_MOD", onStoredValues<Function::Mod>},
    {"GELU",
     [](Operator& n) -> Results {
         return call(n.options<wire::Gelu>().is_approximate() ? Function::GeluTanh : Function::Gelu, {n[0]});
     }},
    {"GREATER", [](Operator& n) -> Results { return n[1] < n[0]; }},
    {"GREATER_EQUAL", [](Operator& n) -> Results { return n[1] <= n[0]; }},
    {"HARD_SWISH", direct<Function::HardSwish>},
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
    {"MAXIMUM", direct<Function::Max>, kKeepsScale},
    {"MINIMUM", direct<Function::Min>, kKeepsScale},
    {"MUL", multiply},
    {"NEG", onStoredValues<Function::Neg>},
    {"NOT_EQUAL", [](Operator& n) -> Results { return !equal(n[0], n[1]); }},
    {"POW", [](Operator& n) -> Results { return power(n[0], n[1]); }},
    {"PRELU", direct<Function::LeakyRelu>},
    {"RELU", direct<Function::Relu>},
    {"RELU6", [](Operator& n) -> Results { return clip(n[0], 0, 6); }},
    {"RELU_0_TO_1", [](Operator& n) -> Results { return clip(n[0], 0, 1); }},
    {"RELU_N1_TO_1", [](Operator& n) -> Results { return clip(n[0], -1, 1); }},
    {"RIGHT_SHIFT", shiftRight},
    {"ROUND", direct<Function::Round>},
    {"RSQRT", [](Operator& n) -> Results { return 1 / sqrt(n[0]); }},
    {"SELECT", selectRows, kCopies},
    {"SELECT_V2", direct<Function::Select>, kCopies},
    {"SIGN", direct<Function::Sign>},
    {"SIN", direct<Function::Sin>},
    {"SQRT", direct<Function::Sqrt>},
    {"SQUARE", [](Operator& n) -> Results { return square(n[0]); }},
    {"SQUARED_DIFFERENCE", [](Operator& n) -> Results { return square(n[0] - n[1]); }},
    {"SUB", activated<Function::Sub, wire::Sub>},
    {"TANH", direct<Function::Tanh>},
};

Var activate(Var x, wire::Activation activation) {
    switch (activation) {
        case wire::Activation::NONE: return x;
        case wire::Activation::RELU: return relu(x);
        case wire::Activation::RELU_N1_TO_1: return clip(x, -1, 1);
        case wire::Activation::RELU6: return clip(x, 0, 6);
        case wire::Activation::TANH: return tanh(x);
        case wire::Activation::SIGN_BIT: return cast(signBit(x), x.type());
        default: unsupported("the activation {} is not known", static_cast<int>(activation));
    }
}

Var clampTo(Var x, wire::Activation activation) {
    return activation == wire::Activation::TANH || activation == wire::Activation::SIGN_BIT ? x
                                                                                            : activate(x, activation);
}

}  // namespace minnow::impl::tflite
