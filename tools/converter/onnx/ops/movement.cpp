#include <algorithm>

#include "converter/onnx/ops/ops.hpp"

namespace minnow::impl::onnx {
namespace {

Results constant(SourceNode& n) {
    if (n.has("value_float")) return n.constant(Tensor::ofReals(DataType::Float32, {}, {n.real("value_float", 0)}));
    if (n.has("value_int")) return n.constant(Tensor::ofIntegers(DataType::Int64, {}, {n.integer("value_int")}));
    if (n.has("value_ints")) return Var(n.builder(), n.builder().integers(n.integers("value_ints")));
    if (n.has("value_floats")) {
        const std::vector<double> values = n.reals("value_floats");
        return n.constant(Tensor::ofReals(DataType::Float32, {std::ssize(values)}, values));
    }
    if (!n.has("value")) n.checkAllAsked();
    return n.constant(n.tensor("value"));
}

Results constantOfShape(SourceNode& n) {
    const Var value = n.constant(n.has("value") ? n.tensor("value") : Tensor(DataType::Float32, {1}));
    return add(Expand{}, {reshape(value, {}), n[0]});
}

Results shape(SourceNode& n) { return n[0].sizes(n.integer("start", 0), n.integer("end", n[0].rank())); }

Results flattenOp(SourceNode& n) {
    const int64_t axis = n.integer("axis", 1);
    return flatten(n[0], axis == n[0].rank() ? axis : n[0].axis(axis));
}

Results squeezeOp(SourceNode& n) {
    if (const auto axes = n.integersOrInput("axes", 1)) return squeeze(n[0], *axes);
    if (!isStatic(n[0].shape())) unsupported("it needs axes, since the shape {} is dynamic", toText(n[0].shape()));
    Axes ones = axesOf(n[0].rank());
    std::erase_if(ones, [&](int64_t axis) { return n[0].shape()[axis] != 1; });
    return squeeze(n[0], ones);
}

Results unsqueezeOp(SourceNode& n) {
    const auto axes = n.integersOrInput("axes", 1);
    if (!axes) invalid("the axes are missing");
    return unsqueeze(n[0], *axes);
}

Results transposeOp(SourceNode& n) {
    Axes reversed = axesOf(n[0].rank());
    std::ranges::reverse(reversed);
    return transpose(n[0], n.integers("perm", reversed));
}

Results sliceOp(SourceNode& n) {
    const Var x = n[0];
    const Var starts = n.has("starts") ? x.integers(n.integers("starts")) : n[1];
    const Var ends = n.has("ends") ? x.integers(n.integers("ends")) : n[2];
    Axes axes = n.integersOrInput("axes", 3).value_or(axesOf(product(starts.shape()).number()));
    for (int64_t& axis : axes) axis = x.axis(axis);
    return add(Slice{axes, n.integersOrInput("steps", 4).value_or(Sizes(axes.size(), 1))}, {x, starts, ends});
}

Results split(SourceNode& n) {
    const Var x = n[0];
    const int64_t axis = n.integer("axis", 0);
    const int64_t count = n.integer("num_outputs", n.outputCount());
    if (count != n.outputCount() || count < 1) invalid("it has {} outputs, not {}", n.outputCount(), count);
    const std::optional<Var> sizes = n.has("split") ? x.integers(n.integers("split")) : n.optional(1);
    if (sizes && sizes->shape() != Shape{count}) invalid("it needs {} sizes, not {}", count, toText(sizes->shape()));
    Vars parts;
    Var start = x.integers({0});
    for (int64_t i = 0; i < count; ++i) {
        const Var end = start + (sizes ? slice(*sizes, 0, x.integers({i}), x.integers({i + 1}))
                                       : (x.size(axis) + x.integers({count - 1})) / x.integers({count}));
        parts.push_back(slice(x, axis, start, end));
        start = end;
    }
    const Dim total = x.shape()[x.axis(axis)];
    if (sizes && start.constant() && total.isNumber() && total != start.constant()->integer(0)) {
        invalid("the parts add up to {}, and the axis has the size {}", start.constant()->integer(0), total.text());
    }
    return parts;
}

Results pad(SourceNode& n) {
    using Mode = Pad::Mode;
    const Var x = n[0];
    const Mode mode = n.choice<Mode>(
        "mode", {{"constant", Mode::Fill}, {"edge", Mode::Edge}, {"reflect", Mode::Reflect}, {"wrap", Mode::Wrap}});
    Var pads = n.has("pads") ? x.integers(n.integers("pads")) : n[1];
    if (const auto axes = n.integersOrInput("axes", 3)) {
        // An axis that is not named takes the 0 that is put after the given pads.
        const int64_t count = std::ssize(*axes);
        Sizes sources(2 * x.rank(), 2 * count);
        for (int64_t i = 0; i < count; ++i) {
            sources[x.axis((*axes)[i])] = i;
            sources[x.rank() + x.axis((*axes)[i])] = count + i;
        }
        pads = add(Gather{0}, {concat({pads, x.integers({0})}), x.integers(sources)});
    }
    if (pads.constant() && pads.constant()->integers() == Sizes(2 * x.rank(), 0)) {
        n.ignore("value");
        return x;
    }
    return add(Pad{mode}, {x, pads, n.optional(2).value_or(x.scalar(n.real("value", 0)))});
}

constexpr Lowering kLowerings[] = {
    {"Concat", [](SourceNode& n) -> Results { return concat(n.inputs(), n.integer("axis")); }},
    {"Constant", constant},
    {"ConstantOfShape", constantOfShape},
    {"Expand", [](SourceNode& n) -> Results { return add(Expand{}, n.inputs()); }},
    {"Flatten", flattenOp},
    {"Gather", [](SourceNode& n) -> Results { return add(Gather{n[0].axis(n.integer("axis", 0))}, n.inputs()); }},
    {"NonZero", [](SourceNode& n) -> Results { return add(NonZero{}, n.inputs()); }},
    {"Pad", pad},
    {"Reshape", [](SourceNode& n) -> Results { return add(Reshape{!n.flag("allowzero")}, n.inputs()); }},
    {"Shape", shape},
    {"Size", [](SourceNode& n) -> Results { return reshape(productOf(n[0].sizes()), {}); }},
    {"Slice", sliceOp},
    {"Split", split},
    {"Squeeze", squeezeOp},
    {"Transpose", transposeOp},
    {"Unsqueeze", unsqueezeOp},
};

}  // namespace

Lowerings movementOps() { return kLowerings; }

}  // namespace minnow::impl::onnx
