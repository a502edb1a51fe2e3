#include <algorithm>

#include "core/passes/matcher.hpp"
#include "core/passes/raising.hpp"

namespace minnow::impl {

// PyTorch writes GroupNorm as an InstanceNorm of [batch, groups, rest], with a scale of ones and a bias of zeros.
void raiseGroupNorm(Graph& graph) {
    using namespace pattern;
    const auto filledWith = [](double element) {
        return Pattern({.accepts = [=](const Value& value) {
            return value.constant && std::ranges::count(value.constant->reals(), element) == value.constant->count();
        }});
    };
    const Pattern x = any();
    const Pattern normalized = op<Norm>({op<Reshape>({x})});
    const Pattern scaled = either({normalized, filledWith(1) * normalized});
    const Pattern biased = either({scaled, filledWith(0) + scaled});
    const Pattern root = op<Reshape>({biased});
    rewrite(graph, root, [&](Match& m) {
        Norm norm = std::get<Norm>(m.node(normalized).op);
        const Shape& shape = m.value(x).shape;
        const Shape& grouped = m.value(normalized).shape;
        const Axes apart = axesOf(grouped.size(), norm.axes);
        if (norm.groups != 1 || apart.empty() || m.value(root).shape != shape || m.value(biased).shape != grouped)
            return;
        const int64_t axis = apart.back();
        if (axis >= std::ssize(shape) || !std::equal(shape.begin(), shape.begin() + axis, grouped.begin())) return;
        const Dim& groups = grouped[axis];
        if (!groups.isNumber() || groups == 0 || !shape[axis].isMultipleOf(groups.number())) return;
        norm.axes = axesOf(shape.size(), {apart.begin(), apart.end() - 1});
        norm.groups = groups.number();
        norm.channelAxis = axis;
        m.replace(norm, {m[x]});
    });
}

}  // namespace minnow::impl
