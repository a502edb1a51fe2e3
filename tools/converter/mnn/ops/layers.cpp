// Lowers MNN's layers other than convolutions and pools: MatMul, LayerNorm and RMSNorm, LRN, reductions, Softmax and
// the STFT.

#include "converter/lowering/axes.hpp"
#include "converter/lowering/fourier.hpp"
#include "converter/mnn/ops/ops.hpp"

namespace minnow::impl::mnn {
namespace {

template <class Table>
Results multiply(Operator& n) {
    const auto& p = n.parameter<Table>();
    const auto transposed = [](Var x, bool transposes) { return transposes && x.rank() > 1 ? moveAxis(x, -1, -2) : x; };
    return plus(matmul(transposed(n[0], p.transposes_a()), transposed(n[1], p.transposes_b())), n.optional(2));
}

/// Returns a LayerNorm's axes. If its list ends in the last axis, MNN uses only the list's length, and normalizes that
/// many trailing axes. For NC4HW4 it then normalizes over the channels.
Axes axesToNormalize(Operator& n) {
    Axes axes = numbersOf(n.parameter<wire::LayerNorm>().axes());
    if (axes.empty() || n[0].axis(axes.back()) != n[0].rank() - 1) return axes;
    return n.input(0).order == Order::NC4HW4 ? Axes{1} : axesFrom(n[0], -std::ssize(axes));
}

/// With groups, all axes but the first are flattened, and each group is normalized. The scales apply only if there is a
/// bias too.
Results layerNorm(Operator& n) {
    const auto& p = n.parameter<wire::LayerNorm>();
    const Var x = p.groups() > 1 ? splitAxis(flatten(n[0], 1), 1, {p.groups(), -1}) : n[0];
    const Axes axes = sortedAxes(x, p.groups() > 1 ? Axes{-1} : axesToNormalize(n));
    Var y = normalize(x, axes, p.epsilon(), !p.is_rms()).y;
    const std::optional<Var> scales = n.weights().list(p.scales(), p.external(), 0);
    const std::optional<Var> bias = n.weights().list(p.bias(), p.external(), 1);
    if (scales && bias) {
        Vars shape;
        for (int64_t axis = axes.empty() ? x.rank() : axes[0]; axis < x.rank(); ++axis)
            shape.push_back(std::ranges::count(axes, axis) > 0 ? x.size(axis) : x.integers({1}));
        y = y * reshape(*scales, shape) + reshape(*bias, shape);
    }
    return reshape(y, {n[0].sizes()});
}

Results localResponseNorm(Operator& n) {
    const auto& p = n.parameter<wire::LocalResponseNorm>();
    if (p.is_spatial() != 0) unsupported("a spatial window is not supported");
    if (p.size() < 1) invalid("its window has {} channels", p.size());
    const Var sums = sumNeighbours(square(n[0]), n.hasChannelsLast() ? -1 : 1, p.size() / 2, (p.size() - 1) / 2);
    return n[0] / pow(p.bias() + sums * (static_cast<double>(p.alpha()) / p.size()), p.beta());
}

/// An empty list of axes means all axes.
Results reduction(Operator& n) {
    using enum wire::Reducer;
    const auto& p = n.parameter<wire::Reduction>();
    const Var axes = n.list(1, numbersOf(p.axes()));
    const auto over = [&](Reduce::Kind kind, Var x) {
        return reduceAxes(kind, x, axes.shape()[0] == 0 ? x.integers(axesOf(x.rank())) : axes, p.keeps_dims());
    };
    switch (p.reducer()) {
        case Sum: return over(Reduce::Kind::Sum, n[0]);
        case AbsoluteSum: return over(Reduce::Kind::Sum, abs(n[0]));
        case SquareSum: return over(Reduce::Kind::Sum, square(n[0]));
        case Mean: return over(Reduce::Kind::Mean, n[0]);
        case Any: return over(Reduce::Kind::Max, !equal(n[0], 0));
        case Maximum: return over(Reduce::Kind::Max, n[0]);
        case All: return over(Reduce::Kind::Min, !equal(n[0], 0));
        case Minimum: return over(Reduce::Kind::Min, n[0]);
        case Product: return over(Reduce::Kind::Product, n[0]);
        default: unsupported("the function {} is not supported", static_cast<int>(p.reducer()));
    }
}

/// The inputs are the signal, the step and the window.
Results stft(Operator& n) {
    const Var x = n[0].rank() == 2 ? unsqueeze(n[0], {2}) : n[0];
    return shortTimeFourierTransform(x, toScalar(toInteger(n[1])), n[2].size(0), n[2],
                                     n.parameter<wire::Stft>().is_one_sided());
}

}  // namespace

const Lowerings kLayerOps = {
    {Kind::BatchMatMul, multiply<wire::BatchMatMul>},
    {Kind::Det, [](Operator& n) -> Results { return determinant(n[0]); }},
    {Kind::LRN, localResponseNorm},
    {Kind::LayerNorm, layerNorm},
    {Kind::MatMul, multiply<wire::MatMul>},
    {Kind::Reduction, reduction},
    {Kind::Softmax, [](Operator& n) -> Results { return softmax(n[0], n.parameter<wire::Axis>().axis()); }},
    {Kind::Stft, stft},
};

}  // namespace minnow::impl::mnn
