#include "core/composite/norm.hpp"

#include "core/composite/decompositions.hpp"

namespace minnow::impl::composite {

Normalized normalizeInParts(Var x, const Axes& axes, double epsilon, bool centers) {
    const Var center = centers ? mean(x, axes) : x.scalar(0);
    if (centers) x = x - center;
    const Var inverse = 1 / sqrt(mean(x * x, axes) + epsilon);
    return {x * inverse, center, inverse};
}

Var decomposition(const Norm& op, const Vars& inputs) {
    const Var x = inputs[0];
    if (op.groups == 1) return normalizeInParts(x, op.axes, op.epsilon, op.centers).y;
    Axes axes = op.axes;
    for (int64_t& axis : axes) axis += axis >= op.channelAxis ? 1 : 0;
    const Var grouped = splitAxis(x, op.channelAxis, {op.groups, -1});
    return reshape(normalizeInParts(grouped, axes, op.epsilon, op.centers).y, {x.sizes()});
}

Var decomposition(const Softmax& op, const Vars& inputs) {
    const Var shifted = inputs[0] - largest(inputs[0], {op.axis});
    if (!op.isLog) {
        const Var powers = exp(shifted);
        return powers / sum(powers, {op.axis});
    }
    // The maximum's term, which is 1, stays out of the sum, where it would round away all the far smaller terms.
    const Var rest = sum(select(shifted < 0, exp(shifted), 0), {op.axis});
    const Var ties = sum(select(shifted < 0, shifted.scalar(0), 1), {op.axis}) - 1;
    return shifted - call(Function::Log1p, {rest + ties});
}

}  // namespace minnow::impl::composite
