// The table of scalar functions: arithmetic, activations, comparisons, casts, Quantize and Dequantize. Elementwise ops,
// prologues and epilogues are made of these, and one row adds a function to every backend.

#pragma once

#include <cstdint>

/// Lists every scalar function as ROW(enumerator, name, arity, signature, formula).
///
/// The formula is the function's one definition. It is compiled as C++ on doubles (the reference) and on SIMD
/// vectors (the CPU), and printed as GLSL and OpenCL C on 4-vectors. So it may use only its arguments a, b and c,
/// the four operators, and what all of those provide:
///
///     real(literal)             minimum(x, y), maximum(x, y): NaN if either is
///     ifLess(x, y, yes, no)     ifEqual(x, y, yes, no)
///     fabs floor ceil rint sqrt exp expm1 log log1p sin cos atan tanh erf power fmod
///
/// The name is what a model file stores, and never changes.
// clang-format off
#define MINNOW_SCALAR_FUNCTIONS(ROW)                                                                                  \
    ROW(Identity,    "identity",    1, Uniform,   a)                                                                  \
    ROW(Cast,        "cast",        1, Cast,      a)                                                                  \
    ROW(Add,         "add",         2, Uniform,   a + b)                                                              \
    ROW(Sub,         "sub",         2, Uniform,   a - b)                                                              \
    ROW(Mul,         "mul",         2, Uniform,   a * b)                                                              \
    ROW(Div,         "div",         2, Uniform,   a / b)                                                              \
    ROW(Pow,         "pow",         2, Uniform,   power(a, b))                                                        \
    ROW(Min,         "min",         2, Uniform,   minimum(a, b))                                                      \
    ROW(Max,         "max",         2, Uniform,   maximum(a, b))                                                      \
    ROW(Fmod,        "fmod",        2, Uniform,   fmod(a, b))                                                         \
    ROW(Mod,         "mod",         2, Uniform,   fmod(a, b) + ifLess(fmod(a, b) * b, real(0.0), b, real(0.0)))       \
    ROW(Sign,        "sign",        1, Uniform,   ifLess(a, real(0.0), real(-1.0), ifLess(real(0.0), a, real(1.0), a)))\
    ROW(Neg,         "neg",         1, Uniform,   -a)                                                                 \
    ROW(Abs,         "abs",         1, Uniform,   fabs(a))                                                            \
    ROW(Floor,       "floor",       1, Uniform,   floor(a))                                                           \
    ROW(Ceil,        "ceil",        1, Uniform,   ceil(a))                                                            \
    ROW(Round,       "round",       1, Uniform,   rint(a))                                                            \
    ROW(Sqrt,        "sqrt",        1, Uniform,   sqrt(a))                                                            \
    ROW(Exp,         "exp",         1, Uniform,   exp(a))                                                             \
    ROW(Log,         "log",         1, Uniform,   log(a))                                                             \
    ROW(Expm1,       "expm1",       1, Uniform,   expm1(a))                                                           \
    ROW(Log1p,       "log1p",       1, Uniform,   log1p(a))                                                           \
    ROW(Sin,         "sin",         1, Uniform,   sin(a))                                                             \
    ROW(Cos,         "cos",         1, Uniform,   cos(a))                                                             \
    ROW(Atan,        "atan",        1, Uniform,   atan(a))                                                            \
    ROW(Erf,         "erf",         1, Uniform,   erf(a))                                                             \
    ROW(Tanh,        "tanh",        1, Uniform,   tanh(a))                                                            \
    ROW(Sigmoid,     "sigmoid",     1, Uniform,   real(1.0) / (real(1.0) + exp(-a)))                                  \
    ROW(Silu,        "silu",        1, Uniform,   a / (real(1.0) + exp(-a)))                                          \
    ROW(Relu,        "relu",        1, Uniform,   maximum(a, real(0.0)))                                              \
    ROW(Clip,        "clip",        3, Uniform,   minimum(maximum(a, b), c))                                          \
    ROW(LeakyRelu,   "leaky_relu",  2, Uniform,   ifLess(a, real(0.0), a * b, a))                                     \
    ROW(Elu,         "elu",         2, Uniform,   ifLess(a, real(0.0), b * expm1(a), a))                              \
    ROW(Softplus,    "softplus",    1, Uniform,   maximum(a, real(0.0)) + log1p(exp(-fabs(a))))                       \
    ROW(LogAddExp,   "log_add_exp", 2, Uniform,   maximum(a, b) + log1p(exp(ifEqual(a, b, real(0.0), -fabs(a - b))))) \
    ROW(HardSigmoid, "hardsigmoid", 3, Uniform,   minimum(maximum(a * b + c, real(0.0)), real(1.0)))                  \
    ROW(HardSwish,   "hardswish",   1, Uniform,   a * minimum(maximum(a * real(1.0 / 6.0) + real(0.5), real(0.0)),    \
                                                              real(1.0)))                                             \
    ROW(Gelu,        "gelu",        1, Uniform,   real(0.5) * a * (real(1.0) + erf(a * real(0.7071067811865476))))    \
    ROW(GeluTanh,    "gelu_tanh",   1, Uniform,   a / (real(1.0) + exp(a * real(-1.5957691216057308) *                \
                                                                       (real(1.0) + real(0.044715) * a * a))))        \
    ROW(Equal,       "equal",       2, Predicate, ifEqual(a, b, real(1.0), real(0.0)))                                \
    ROW(Less,        "less",        2, Predicate, ifLess(a, b, real(1.0), real(0.0)))                                 \
    ROW(LessOrEqual, "less_equal",  2, Predicate, ifLess(a, b, real(1.0), ifEqual(a, b, real(1.0), real(0.0))))       \
    ROW(Not,         "not",         1, Predicate, ifEqual(a, real(0.0), real(1.0), real(0.0)))                        \
    ROW(BitAnd,      "bit_and",     2, Bits,      a)                                                                  \
    ROW(BitOr,       "bit_or",      2, Bits,      a)                                                                  \
    ROW(BitXor,      "bit_xor",     2, Bits,      a)                                                                  \
    ROW(ShiftLeft,   "shift_left",  2, Bits,      a)                                                                  \
    ROW(ShiftRight,  "shift_right", 2, Bits,      a)                                                                  \
    ROW(BitCast,     "bit_cast",    1, Cast,      a)                                                                  \
    ROW(Quantize,    "quantize",    3, Quantize,  rint(a / b) + c)                                                    \
    ROW(Dequantize,  "dequantize",  3, Dequantize, (a - c) * b)                                                       \
    ROW(Select,      "select",      3, Select,    ifEqual(a, real(0.0), c, b))
// clang-format on

namespace minnow::impl {

enum class Function : uint8_t {
#define ROW(enumerator, ...) enumerator,
    MINNOW_SCALAR_FUNCTIONS(ROW)
#undef ROW
};

enum class Signature : uint8_t {
    Uniform,     ///< The arguments and the result have one type.
    Bits,        ///< It is like Uniform, but only for integers. The reference kernel defines it, and not the formula.
    Predicate,   ///< The arguments have one type, and the result is bool.
    Select,      ///< The first argument is a bool, and the other two have the result's type.
    Cast,        ///< The result has the type that the op names.
    Quantize,    ///< The arguments are float32. The result saturates to the integer type that the op names.
    Dequantize,  ///< The first argument is an integer. The other two and the result are float32.
};

struct FunctionInfo {
    const char* name;
    int arity;
    Signature signature;
    const char* formula;
};

/// This table is indexed by Function.
inline constexpr FunctionInfo kFunctions[] = {
#define ROW(enumerator, name, arity, signature, formula) {name, arity, Signature::signature, #formula},
    MINNOW_SCALAR_FUNCTIONS(ROW)
#undef ROW
};

constexpr const FunctionInfo& infoOf(Function function) { return kFunctions[static_cast<int>(function)]; }

}  // namespace minnow::impl
