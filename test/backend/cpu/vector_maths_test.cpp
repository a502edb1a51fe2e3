// Tests the error bound of the vectorized maths functions, on every instruction set.

#include <cmath>

#include "backend/cpu/instruction_sets.hpp"
#include "core/ops/reference/kernels.hpp"
#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

/// Returns floats of every magnitude and both signs. They are in order, so that whole vectors lie on each side of a
/// function's thresholds.
std::vector<float> arguments() {
    std::vector<float> x{0, -0.0F, INFINITY, -INFINITY, NAN};
    for (const double sign : {1, -1}) {
        for (int i = -20000; i < 20000; ++i)
            x.push_back(static_cast<float>(sign * std::exp2(i / (i < 0 ? 160.0 : 2500.0))));
        for (int i = 0; i < 2000; ++i)
            x.push_back(static_cast<float>(sign * std::exp2(8 + i / (i < 1500 ? 100.0 : 17.0))));
    }
    return x;
}

void expectWithinBound(const std::string& target, Function function, float second = 0) {
    const std::vector<float> x = arguments();
    std::vector<float> y(x.size());
    cpu::findMicrokernels(target).map(function, {{{x.data(), 0, 1}, {&second}}, y.data(), 0, 1, std::ssize(x)});
    for (size_t i = 0; i < x.size(); ++i) {
        const auto exact = static_cast<float>(reference::applyToReals(function, x[i], second));
        if (y[i] == exact || (std::isnan(exact) && std::isnan(y[i]))) continue;
        ASSERT_NEAR(y[i], exact, 1e-6 * std::abs(exact) + 0x1p-126) << infoOf(function).name << " of " << x[i];
    }
}

TEST_P(EveryInstructionSet, VectorMathsKeepsItsErrorBound) {
    using enum Function;
    for (const Function function :
         {Exp, Expm1, Log, Log1p, Sqrt, Sin, Cos, Atan, Tanh, Erf, Sigmoid, Softplus, Round, Floor, Ceil})
        expectWithinBound(GetParam(), function);
    for (const float exponent : {0.0F, 0.3F, -1.5F, 3.0F, 41.7F}) expectWithinBound(GetParam(), Pow, exponent);
}

}  // namespace
}  // namespace minnow::impl::test
