// Lowers the ops that make constants, query shapes or move data: Constant, Shape, Reshape, Squeeze, Transpose, Slice,
// Split, Concat, Pad, Tile, Expand, DepthToSpace and their relatives.

#include <algorithm>

#include "converter/lowering/rearrange.hpp"
#include "converter/onnx/ops/ops.hpp"
#include "converter/onnx/scope.hpp"

namespace minnow::impl::onnx {
namespace {

Items constant(SourceNode& n) {
    for (const char* name : {"value", "sparse_value", "value_float", "value_int", "value_floats", "value_ints"}) {
        if (n.has(name)) return Item(n.constant(n.tensor(name)), n.smallTypeOf(name));
    }
    n.checkAllAsked();
    invalid("the attribute \"value\" is missing");
}

Items constantOfShape(SourceNode& n) {
    const Var value = toScalar(n.constant(n.has("value") ? n.tensor("value") : Tensor(DataType::Float32, {1})));
    return Item(expand(isHalfPrecision(value.type()) ? cast(value, DataType::Float32) : value, {n[0]}),
                n.smallTypeOf("value"));
}

Items flattenOp(SourceNode& n) {
    const int64_t axis = n.integer("axis", 1);
    return flatten(n[0], axis == n[0].rank() ? axis : n[0].axis(axis));
}

Items squeezeOp(SourceNode& n) {
    const std::optional<Var> axes = n.integersOrInput("axes", 1);
    if (axes && axes->shape()[0] != 0) return dropAxes(n[0], *axes);
    Axes ones;
    for (const int64_t axis : axesOf(n[0].rank())) {
        const std::optional<bool> isOne = n.scope().isOne(n[0], axis);
        if (!isOne) return squeezeOnes(squeeze(n[0], ones));
        if (*isOne) ones.push_back(axis);
    }
    return squeeze(n[0], ones);
}

Items unsqueezeOp(SourceNode& n) {
    const Var x = n[0];
    const std::optional<Var> axes = n.integersOrInput("axes", 1);
    if (!axes) invalid("the axes are missing");
    return insertAxes(x, *axes);
}

Items transposeOp(SourceNode& n) {
    Axes reversed = axesOf(n[0].rank());
    std::ranges::reverse(reversed);
    return transpose(n[0], n.integers("perm", reversed));
}

Items sliceOp(SourceNode& n) {
    const Var x = n[0];
    Var starts = n.has("starts") ? x.integers(n.integers("starts")) : toList(toInteger(n[1]));
    Var ends = n.has("ends") ? x.integers(n.integers("ends")) : toList(toInteger(n[2]));
    const std::optional<Var> given = n.integersOrInput("axes", 3);
    // A list that was itself sliced by data has no fixed length, but must be as long as the axes.
    const int64_t count = given.value_or(starts).shape()[0].number();
    for (Var* list : {&starts, &ends}) {
        if (!list->shape()[0].isNumber()) *list = reshape(*list, {x.integers({count})});
    }
    const Var steps = n.integersOrInput("steps", 4).value_or(x.integers(Sizes(count, 1)));
    return sliceAxes(x, starts, ends, given.value_or(x.integers(axesOf(count))), steps);
}

Items splitOp(SourceNode& n) {
    const int64_t axis = n.integer("axis", 0);
    const int64_t count = n.integer("num_outputs", n.outputCount());
    if (count != n.outputCount() || count < 1) invalid("it has {} outputs, not {}", n.outputCount(), count);
    const std::optional<Var> sizes = n.integersOrInput("split", 1);
    if (sizes && sizes->shape() != Shape{count}) invalid("it needs {} sizes, not {}", count, toText(sizes->shape()));
    return sizes ? split(n[0], axis, *sizes) : chunks(n[0], axis, count);
}

Items padOp(SourceNode& n) {
    using Mode = Pad::Mode;
    const Var x = n[0];
    const Mode mode = n.choice<Mode>(
        "mode", {{"constant", Mode::Fill}, {"edge", Mode::Edge}, {"reflect", Mode::Reflect}, {"wrap", Mode::Wrap}});
    Var pads = n.has("pads") ? x.integers(n.integers("pads")) : n[1];
    if (const std::optional<Var> given = n.integersOrInput("axes", 3)) {
        const Var axes = normalAxes(*given, x.rank());
        pads = onAxes(x.integers(Sizes(2 * x.rank(), 0)), concat({axes, axes + x.integer(x.rank())}), pads);
    }
    const Var fill = n.optional(2).value_or(x.scalar(n.real("value", 0)));
    if (mode == Mode::Fill) return pad(x, pads, fill);
    // Negative pads crop first, and the border is then made from what is left.
    return pad(pad(x, minimum(pads, 0), fill), maximum(pads, 0), fill, mode);
}

Items centerCropPad(SourceNode& n) {
    const Var x = n[0];
    const Var totalPadding = onAxes(x.sizes(), x.integers(n.integers("axes", axesOf(x.rank()))), n[1]) - x.sizes();
    return pad(x, concat({totalPadding / 2, totalPadding - totalPadding / 2}), x.scalar(0));
}

bool hasChannelsOutermost(SourceNode& n) { return n.choice<bool>("mode", {{"DCR", false}, {"CRD", true}}); }

Items depthToSpaceOp(SourceNode& n) {
    return depthToSpace(n[0], n.integer("blocksize"), false, hasChannelsOutermost(n));
}

Items spaceToDepthOp(SourceNode& n) {
    const int64_t block = n.integer("blocksize");
    const Var y = spaceToDepth(n[0], block, false);
    return hasChannelsOutermost(n) ? mergeAxes(moveAxis(splitAxis(y, 1, {block * block, -1}), 1, 2), 1, 3) : y;
}

}  // namespace

const Lowerings kMovementOps = {
    {"CenterCropPad", centerCropPad},
    {"Concat", [](SourceNode& n) -> Items { return concat(n.inputs(), n.integer("axis")); }},
    {"Constant", constant},
    {"ConstantOfShape", constantOfShape},
    {"DepthToSpace", depthToSpaceOp},
    {"Expand", [](SourceNode& n) -> Items { return expand(n[0], {n[1]}); }},
    {"Flatten", flattenOp},
    {"Pad", padOp},
    {"Reshape", [](SourceNode& n) -> Items { return add(Reshape{!n.flag("allowzero")}, n.inputs()); }},
    {"Shape", [](SourceNode& n) -> Items { return n[0].sizes(n.integer("start", 0), n.integer("end", n[0].rank())); }},
    {"Size", [](SourceNode& n) -> Items { return toScalar(productOf(n[0].sizes())); }},
    {"Slice", sliceOp},
    {"SpaceToDepth", spaceToDepthOp},
    {"Split", splitOp},
    {"Squeeze", squeezeOp},
    {"Tile", [](SourceNode& n) -> Items { return tile(n[0], n[1]); }},
    {"Transpose", transposeOp},
    {"Unsqueeze", unsqueezeOp},
};

}  // namespace minnow::impl::onnx
