#include <cmath>
#include <utility>

#include "core/graph/var.hpp"
#include "core/passes/matcher.hpp"
#include "core/passes/raising.hpp"

namespace minnow::impl {
namespace {

using pattern::Match, pattern::Pattern;

bool isAboutOne(double factor) { return std::abs(factor - 1) < 2e-7; }

/// Matches a multiple of the mean of `x`, such as its sum, or the unbiased variance's n / (n - 1) times the mean.
struct ScaledMean {
    explicit ScaledMean(const Pattern& x) : reduced(pattern::op<Reduce>({x})) {}

    const Axes& axes(const Match& m) const { return std::get<Reduce>(m.node(reduced).op).axes; }

    /// Returns the multiple. It is NaN unless the result is a mean over `wanted`, which it keeps as axes of size 1.
    double factor(const Match& m, const Axes& wanted) const {
        const Reduce::Kind kind = std::get<Reduce>(m.node(reduced).op).kind;
        Shape shape = m.graph().values[m.node(reduced).inputs[0]].shape;
        Dim count = 1;
        for (const int64_t axis : axes(m)) count = count * std::exchange(shape[axis], 1);
        if (axes(m) != wanted || m.value(result).shape != shape) return NAN;
        const double multiple = m.number(multiplier, 1) / m.number(divisor, 1);
        if (kind == Reduce::Kind::Sum && count.isNumber()) return multiple * static_cast<double>(count.number());
        return kind == Reduce::Kind::Mean ? multiple : NAN;
    }

    Pattern reduced;
    Pattern multiplier = pattern::number();
    Pattern divisor = pattern::number();
    Pattern kept = pattern::either({reduced, pattern::op<Reshape>({reduced})});
    Pattern multiplied = pattern::either({kept, kept* multiplier});
    Pattern result = pattern::either({multiplied, multiplied / divisor});
};

}  // namespace

void raiseNorm(Graph& graph) {
    using namespace pattern;
    const auto square = [](const Pattern& y) { return either({y * y, call(Function::Pow, {y, near(2)})}); };
    const Pattern x = any();
    const Pattern epsilon = number();
    const Pattern scale = any();
    const Pattern bias = any();
    // A model may compute the mean twice: for the numerator, and for the variance.
    const ScaledMean mean(x);
    const ScaledMean innerMean(x);
    const ScaledMean squares(either({square(x - innerMean.result), square(x)}));
    // Norm is more accurate than E[x^2] - mean^2, and so differs from it only by that formula's own rounding error.
    const ScaledMean rawSquares(square(x));
    const Pattern moments = rawSquares.result - square(innerMean.result);
    const Pattern variance = either({squares.result, moments, call(Function::Relu, {moments}),
                                     call(Function::Max, {moments, near(0)}), call(Function::Max, {near(0), moments})});
    const Pattern padded = either({variance + epsilon, variance});
    const Pattern deviation = either({call(Function::Sqrt, {padded}), call(Function::Pow, {padded, near(0.5)})});
    const Pattern inverse = either({near(1) / deviation, call(Function::Pow, {padded, near(-0.5)})});
    const Pattern centered = either({x - mean.result, x});
    const Pattern numerator = either({centered, centered * scale});
    const Pattern gain = either({inverse, inverse * scale});
    // TensorFlow and Keras fold the mean into the bias.
    const Pattern shift = call(Function::Neg, {mean.result}) * gain;
    const Pattern folded = x * gain + either({bias - mean.result * gain, shift + bias, shift});

    const auto spread = [&](const Match& m) -> const ScaledMean& { return m.has(moments) ? rawSquares : squares; };
    const auto isNorm = [&](const Match& m) {
        const Axes& axes = spread(m).axes(m);
        const double factor = spread(m).factor(m, axes);
        if (axes.empty() || !std::isnormal(factor) || factor < 0 || (m.has(moments) && !isAboutOne(factor)))
            return false;
        if (!m.has(mean.result) || !m.has(innerMean.result)) return m.has(mean.result) == m.has(innerMean.result);
        return isAboutOne(mean.factor(m, axes)) && isAboutOne(innerMean.factor(m, axes));
    };
    const Pattern root = either({numerator / deviation, numerator * inverse, centered * (inverse * scale), folded});
    rewrite(graph, root.where(isNorm), [&](Match& m) {
        if (!isRaisable(m.value(root)) || !(m.number(epsilon, 0) >= 0)) return;
        const double given = spread(m).factor(m, spread(m).axes(m));
        const double factor = isAboutOne(given) ? 1 : given;
        const Norm norm{spread(m).axes(m), m.number(epsilon, 0) / factor, m.has(mean.result)};
        m.tryReplace([&](GraphBuilder& builder) {
            using composite::Var;
            Var y = times(composite::add(norm, {Var(builder, m[x])}), 1 / std::sqrt(factor));
            if (m.has(scale)) y = y * Var(builder, m[scale]);
            return m.has(bias) ? y + Var(builder, m[bias]) : y;
        });
    });
}

}  // namespace minnow::impl
