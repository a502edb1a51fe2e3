#include "core/graph/var.hpp"

namespace minnow::impl::composite {

int64_t Var::axis(int64_t axis, int64_t extra) const {
    const int64_t count = rank() + extra;
    if (axis < -count || axis >= count) invalid("a tensor of rank {} has no axis {}", count, axis);
    return axis < 0 ? axis + count : axis;
}

Var Var::sizes(int64_t first, int64_t end) const {
    if (first >= 0 && first <= end && end <= rank()) {
        const Shape part(value().shape.begin() + first, value().shape.begin() + end);
        if (isStatic(part)) return integers(evaluate(part));
    }
    return add(Slice{{0}, {1}}, {add(ShapeOf{}, {*this}), integers({first}), integers({end})});
}

Sizes knownIntegers(Var x, std::string_view what) {
    if (!x.constant()) unsupported("{} must be a constant", what);
    return x.constant()->integers();
}

Vars varsOf(GraphBuilder& builder, const std::vector<ValueId>& ids) {
    Vars vars;
    for (const ValueId id : ids) vars.emplace_back(builder, id);
    return vars;
}

Vars addNode(Op op, const Vars& inputs) {
    if (inputs.empty()) invalid("it has no input");
    std::vector<ValueId> ids;
    for (const Var& input : inputs) ids.push_back(input.id());
    GraphBuilder& builder = inputs[0].builder();
    return varsOf(builder, builder.addNode(std::move(op), std::move(ids)));
}

Var cast(Var x, DataType type) { return x.type() == type ? x : add(Elementwise{Function::Cast, type}, {x}); }

}  // namespace minnow::impl::composite
