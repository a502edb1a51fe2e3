// Lowers the elementwise functions that have no row in the table of scalar functions, such as tan, asin and atan2, onto
// those that have one. Every importer uses them.

#pragma once

#include <numbers>

#include "converter/lowering/composite.hpp"

namespace minnow::impl::converter {

inline Var relu(Var x) { return call(Function::Relu, {x}); }
inline Var elu(Var x, double alpha) { return call(Function::Elu, {x, x.scalar(alpha)}); }
inline Var sign(Var x) { return call(Function::Sign, {x}); }
inline Var expm1(Var x) { return call(Function::Expm1, {x}); }
inline Var log1p(Var x) { return call(Function::Log1p, {x}); }

inline Var tan(Var x) { return call(Function::Sin, {x}) / cos(x); }
inline Var atan(Var x) { return call(Function::Atan, {x}); }
inline Var asin(Var x) { return 2 * atan(x / (1 + sqrt((1 - x) * (1 + x)))); }
inline Var acos(Var x) { return 2 * atan(sqrt((1 - x) / (1 + x))); }
/// Returns whether x is negative. -0 counts as negative.
inline Var signBit(Var x) { return x < 0 || 1 / x < 0; }
inline Var atan2(Var y, Var x) {
    const Var slope = select(equal(abs(y), abs(x)), sign(y) * sign(x), y / x);
    const Var halfTurn = select(signBit(y), y.scalar(-std::numbers::pi), std::numbers::pi);
    return atan(slope) + select(signBit(x), halfTurn, 0);
}

inline Var sinh(Var x) { return (expm1(x) - expm1(-x)) * 0.5; }
inline Var cosh(Var x) { return (exp(x) + exp(-x)) * 0.5; }
/// Computes log(a + sqrt(a^2 + 1)), in a form that neither cancels near 0 nor overflows far from it.
inline Var asinh(Var x) {
    const Var a = abs(x);
    return sign(x) * log1p(a + a / (1 / a + sqrt(1 + 1 / (a * a))));
}
inline Var acosh(Var x) { return log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1)); }
inline Var atanh(Var x) { return (log1p(x) - log1p(-x)) * 0.5; }

inline Var square(Var x) { return x * x; }
inline Var floorDivide(Var a, Var b) { return isFloat(a.type()) ? floor(a / b) : (a - a % b) / b; }

/// Raises x to a power. A constant exponent of 2 or 3 becomes multiplications.
inline Var power(Var x, Var exponent) {
    if (const Constant known = exponent.constant(); known && known->count() == 1 && exponent.rank() <= x.rank()) {
        if (known->real(0) == 2) return x * x;
        if (known->real(0) == 3) return x * x * x;
    }
    const DataType type = isFloat(x.type()) || !isFloat(exponent.type()) ? x.type() : DataType::Float64;
    return cast(pow(cast(x, type), cast(exponent, type)), x.type());
}

/// Left-folds the inputs: function(function(first, second), third), and so on.
inline Var folded(Function function, const Vars& inputs) {
    if (inputs.empty()) invalid("it has no input");
    Var result = inputs[0];
    for (size_t i = 1; i < inputs.size(); ++i) result = call(function, {result, inputs[i]});
    return result;
}

}  // namespace minnow::impl::converter
