// The reference kernel of Elementwise. Floats go through the formulas of scalar.hpp in double, and integers through
// exact 64-bit arithmetic.

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "core/ops/reference/kernels.hpp"
#include "core/tensor/strided_loop.hpp"

namespace minnow::impl::reference {
namespace {

// These are the functions that the formulas of the scalar table call.
using std::atan, std::cos, std::fmod, std::sin, std::ceil, std::erf, std::exp, std::expm1, std::fabs, std::floor,
    std::log, std::log1p, std::rint, std::sqrt, std::tanh;
double real(double x) { return x; }
double power(double x, double y) { return std::pow(x, y); }
double minimum(double x, double y) { return x < y || std::isnan(x) ? x : y; }
double maximum(double x, double y) { return x > y || std::isnan(x) ? x : y; }
double ifLess(double x, double y, double yes, double no) { return x < y ? yes : no; }
double ifEqual(double x, double y, double yes, double no) { return x == y ? yes : no; }

uint64_t wrappingPower(uint64_t base, uint64_t exponent) {
    uint64_t result = 1;
    for (; exponent > 0; exponent /= 2, base *= base) {
        if (exponent % 2 == 1) result *= base;
    }
    return result;
}

/// Returns the remainder with the sign of a. It is 0 if b is 0, or if b is -1, where the quotient could overflow.
template <class T>
T remainderOf(T a, T b) {
    return b == 0 || (b < 1 && b + 1 == 0) ? 0 : a % b;
}

/// Applies the function to integers, exactly where a double would round. T is int64_t or uint64_t, and sums and
/// products wrap.
template <class T>
uint64_t applyExactly(Function function, T a, T b, T c) {
    const auto x = static_cast<uint64_t>(a);
    const auto y = static_cast<uint64_t>(b);
    switch (function) {
        case Function::Identity:
        case Function::Cast:
        case Function::Floor:
        case Function::Ceil:
        case Function::Round: return x;
        case Function::Add: return x + y;
        case Function::Sub: return x - y;
        case Function::Mul: return x * y;
        case Function::Div: return b == 0 || (b < 1 && b + 1 == 0) ? x * y : a / b;
        // A negative power is a quotient, which is whole only for 1 and -1.
        case Function::Pow: return static_cast<double>(b) >= 0 || x == 1 || x + 1 == 0 ? wrappingPower(x, y) : 0;
        case Function::Fmod: return remainderOf(a, b);
        case Function::Mod: return remainderOf(a, b) + (remainderOf(a, b) != 0 && (a > 0) != (b > 0) ? y : 0);
        case Function::BitAnd: return x & y;
        case Function::BitOr: return x | y;
        case Function::BitXor: return x ^ y;
        case Function::ShiftLeft: return y < 64 ? x << y : 0;
        case Function::ShiftRight: return y < 64 ? a >> y : a >> 63 >> 1;
        case Function::Min: return std::min(a, b);
        case Function::Max: return std::max(a, b);
        case Function::Neg: return -x;
        case Function::Abs: return a > 0 ? x : -x;
        case Function::Relu: return std::max<T>(a, 0);
        case Function::Clip: return std::min(std::max(a, b), c);
        case Function::Equal: return a == b ? 1 : 0;
        case Function::Less: return a < b ? 1 : 0;
        case Function::LessOrEqual: return a <= b ? 1 : 0;
        case Function::Select: return a != 0 ? b : c;
        default: break;
    }
    const double result =
        applyToReals(function, static_cast<double>(a), static_cast<double>(b), static_cast<double>(c));
    return loadInteger(DataType::Float64, &result, 0);
}

}  // namespace

double applyToReals(Function function, double a, double b, double c) {
    using Formula = double (*)(double, double, double);
    static constexpr Formula kFormulas[] = {
#define ROW(enumerator, name, arity, signature, formula) \
    [](double a, [[maybe_unused]] double b, [[maybe_unused]] double c) { return formula; },
        MINNOW_SCALAR_FUNCTIONS(ROW)
#undef ROW
    };
    return kFormulas[static_cast<int>(function)](a, b, c);
}

int64_t applyToIntegers(Function function, DataType type, int64_t a, int64_t b, int64_t c) {
    return static_cast<int64_t>(type == DataType::UInt64 ? applyExactly<uint64_t>(function, a, b, c)
                                                         : applyExactly<int64_t>(function, a, b, c));
}

double quantize(double x, double scale, double zero, DataType type) {
    return std::clamp(applyToReals(Function::Quantize, static_cast<float>(x / scale), 1, zero),
                      static_cast<double>(lowestOf(type)), static_cast<double>(highestOf(type)));
}

void kernel(const Elementwise& op, Inputs inputs, Tensor& y) {
    if (op.function == Function::BitCast) return kernel(Reshape{}, inputs, y);
    std::vector<Layout> layouts;
    for (const Tensor* input : inputs) layouts.push_back(layoutOf(*input).broadcast(toShape(y.sizes())));
    const StridedLoop loop(layouts, axesOf(y.sizes().size()), {});
    const auto map = [&](auto load, auto store) {
        std::array<int64_t, 3> at{};
        std::array<decltype(load(y, 0)), 3> x{};
        for (int64_t start = 0; start < y.count(); start += loop.innerLength()) {
            for (size_t k = 0; k < inputs.size(); ++k) at[k] = loop.offset(k, start);
            for (int64_t i = 0; i < loop.innerLength(); ++i) {
                for (size_t k = 0; k < inputs.size(); ++k) x[k] = load(*inputs[k], at[k] + i * loop.stride(k));
                store(start + i, x[0], x[1], x[2]);
            }
        }
    };
    const DataType type = inputs.back()->type();
    if (op.function == Function::Quantize) {
        map(std::mem_fn(&Tensor::real), [&](int64_t i, auto... x) { y.setReal(i, quantize(x..., y.type())); });
    } else if (isFloat(type) || isFloat(y.type())) {
        map(std::mem_fn(&Tensor::real), [&](int64_t i, auto... x) { y.setReal(i, applyToReals(op.function, x...)); });
    } else {
        map(std::mem_fn(&Tensor::integer),
            [&](int64_t i, auto... x) { y.setInteger(i, applyToIntegers(op.function, type, x...)); });
    }
}

}  // namespace minnow::impl::reference
