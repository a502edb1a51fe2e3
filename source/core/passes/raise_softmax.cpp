#include "core/passes/matcher.hpp"
#include "core/passes/raising.hpp"

namespace minnow::impl {
namespace {

/// Matches a reduction along one axis, which it keeps.
pattern::Pattern reducedAlongOneAxis(Reduce::Kind kind, const pattern::Pattern& x) {
    const auto isIt = [=](const Op& op) {
        const auto* reduce = std::get_if<Reduce>(&op);
        return reduce && reduce->kind == kind && reduce->keepDims && reduce->axes.size() == 1;
    };
    return pattern::Pattern({.computedBy = isIt, .inputs = {x}});
}

}  // namespace

void raiseSoftmax(Graph& graph) {
    using namespace pattern;
    using enum Reduce::Kind;
    const Pattern x = any();
    const Pattern largest = reducedAlongOneAxis(Max, x);
    const Pattern lowered = x - largest;
    const Pattern shifted = either({lowered, x});
    const Pattern powers = call(Function::Exp, {shifted});
    const Pattern total = reducedAlongOneAxis(Sum, powers);
    const Pattern logTotal = reducedAlongOneAxis(LogSumExp, x);
    const Pattern whole = op<Softmax>({lowered});
    // Softmax's own decomposition sums the terms below the maximum apart from its ties.
    const auto ifBelow = [&](const Pattern& yes, const Pattern& no) {
        return reducedAlongOneAxis(Sum, call(Function::Select, {call(Function::Less, {lowered, near(0)}), yes, no}));
    };
    const Pattern rest = ifBelow(powers, near(0));
    const Pattern ties = ifBelow(near(0), near(1));
    const Pattern logarithm = either({shifted - call(Function::Log, {total}), x - logTotal,
                                      lowered - call(Function::Log1p, {rest + (ties - near(1))})});
    const Pattern root = either({powers / total, powers * (near(1) / total), logarithm, whole});
    rewrite(graph, root, [&](Match& m) {
        Softmax softmax{-1, m.has(logarithm)};
        if (m.has(whole)) softmax = std::get<Softmax>(m.node(whole).op);
        for (const Pattern& reduction : {largest, total, logTotal, rest, ties}) {
            if (!m.has(reduction)) continue;
            const int64_t axis = std::get<Reduce>(m.node(reduction).op).axes[0];
            if (softmax.axis >= 0 && softmax.axis != axis) return;
            softmax.axis = axis;
        }
        if (isRaisable(m.value(root))) m.replace(softmax, {m[x]});
    });
}

}  // namespace minnow::impl
