// Lowers MNN's data movement: constants, layout conversions, reshapes, transposes, slices, pads and Concat. Consecutive
// reshapes collapse here, so that layers can fuse across them.

#include <numeric>

#include "converter/lowering/axes.hpp"
#include "converter/lowering/indexing.hpp"
#include "converter/lowering/rearrange.hpp"
#include "converter/mnn/scope.hpp"

namespace minnow::impl::mnn {
namespace {

Results constant(Operator& n) {
    n.order = n.parameter<wire::Blob>().order();
    return n.weights().ofBlob(n.parameter<wire::Blob>());
}

Results convertTensor(Operator& n) {
    n.order = n.parameter<wire::Reorder>().target();
    const Var y = reordered(n[0], n.input(0).order, n.order);
    if (y.id() == n[0].id()) n.shortcuts = n.input(0).shortcuts;
    return y;
}

/// Returns `y`, which is a reshape of the first input, but computed straight from the value before any earlier
/// reshapes.
Var reshaped(Operator& n, Var y) {
    auto& [unshaped, withRows] = n.shortcuts = n.input(0).shortcuts;
    const Var first = unshaped.emplace(unshaped.value_or(n[0]));
    if (first.shape() == y.shape()) return first;
    if (withRows && y.rank() > 1 && y.shape().back() == first.shape().back())
        return unshaped.emplace(withRows(y.sizes(0, y.rank() - 1)));
    return first.id() == n[0].id() ? y : reshape(first, {y.sizes()});
}

/// A tensor in NC4HW4 may be reshaped as if it were NHWC. The sizes in a second input are then in NHWC order, but those
/// in the parameter are not.
Results reshapeOp(Operator& n) {
    const auto& parameter = n.parameter<wire::Reshape>();
    const Var shape = n.has(1) ? toList(toInteger(n[1])) : n[0].integers(numbersOf(parameter.dims()));
    // A 0 copies the input's size, except for an empty tensor from TensorFlow, whose shape lists are marked NHWC.
    const Reshape op{!n.has(1) || n.input(1).order != Order::NHWC || product(n[0].shape()) != 0};
    n.order = n.input(0).order;
    if (n.order != Order::NC4HW4 || parameter.order() != Order::NHWC) return reshaped(n, add(op, {n[0], shape}));
    const auto channelsLast = [&](Var x) { return reordered(x, n.order, Order::NHWC); };
    const Var sizes = n.has(1) ? shape : channelsLast(add(op, {n[0], shape})).sizes();
    return reordered(add(op, {channelsLast(n[0]), sizes}), Order::NHWC, n.order);
}

Results flattenOp(Operator& n) {
    const auto& parameter = n.parameter<wire::Flatten>();
    const int64_t first = parameter.first() == n[0].rank() ? n[0].rank() : n[0].axis(parameter.first());
    return reshaped(
        n, parameter.last() == 0 ? flatten(n[0], first) : mergeAxes(n[0], first, n[0].axis(parameter.last()) + 1));
}

Var axesToSqueeze(Operator& n) { return n.list(1, numbersOf(n.parameter<wire::Squeeze>().axes())); }

Results squeezeOp(Operator& n) {
    const Var axes = axesToSqueeze(n);
    if (axes.shape()[0] != 0) return reshaped(n, dropAxes(n[0], axes));
    Axes ones;
    bool isDecided = true;
    for (const int64_t axis : axesOf(n[0].rank())) {
        const std::optional<bool> isOne = n.scope().isOne(n[0], axis);
        // After this error the importer tries again, with the batch fixed to 1.
        if (!isOne && n.scope().isOneAtDeclaredBatch(n[0].shape()[axis]))
            unsupported("the rank of its result depends on the batch");
        if (isOne == true) ones.push_back(axis);
        isDecided = isDecided && isOne.has_value();
    }
    return reshaped(n, isDecided ? squeeze(n[0], ones) : squeezeOnes(squeeze(n[0], ones)));
}

/// Without axes, Permute reverses the order of all axes.
Results permute(Operator& n) {
    Axes axes = n.integers(1, numbersOf(n.parameter<wire::Permute>().axes()));
    if (axes.empty()) {
        axes = axesOf(n[0].rank());
        std::ranges::reverse(axes);
    }
    return transpose(n[0], axes);
}

Results shapeOp(Operator& n) {
    n.order = n.table().order();
    const bool isReordered = n.input(0).order == Order::NC4HW4 && n[0].rank() == 4;
    const Var x = isReordered ? reordered(n[0], Order::NC4HW4, n.order) : n[0];
    const auto& part = n.parameter<wire::ShapeRange>();
    return x.sizes(part.has_start() ? part.start() : 0, part.has_end() ? part.end() : x.rank());
}

/// A Caffe model gives the split positions, and the others give the sizes. In a Torch model, a single number is the
/// size of each part.
Results splitOp(Operator& n) {
    const auto& parameter = n.parameter<wire::Split>();
    const int64_t axis = parameter.axis();
    Sizes points = numbersOf(parameter.points());
    if (n.has(1)) return splitWithRest(n[0], axis, toInteger(n[1]));
    if (parameter.source() == wire::Source::Caffe && !points.empty()) {
        std::adjacent_difference(points.begin(), points.end(), points.begin());
    } else if (parameter.source() == wire::Source::Torch && points.size() == 1) {
        points.assign(std::max<int64_t>(n.outputCount(), 1) - 1, int64_t{points[0]});
    } else if (points.size() < 2) {
        return chunks(n[0], axis, n.outputCount());
    }
    if (std::ssize(points) < n.outputCount()) points.push_back(-1);
    return splitWithRest(n[0], axis, n[0].integers(points));
}

/// TensorFlow's form has the steps at input 3. ONNX's has the axes there, and then the steps.
Results stridedSliceOp(Operator& n) {
    const auto& p = n.parameter<wire::StridedSlice>();
    const Var starts = n.list(1, {});
    const Var ends = toList(toInteger(n[2]));
    const int64_t count = starts.shape()[0].number();
    if (p.names_axes() == 0)
        return stridedSlice(n[0], starts, ends, n.integers(3, Sizes(count, 1)),
                            {p.no_start(), p.no_end(), p.ellipsis(), p.new_axis(), p.index()});
    // MNN's converter has clamped "to the end" to INT32_MAX, and a dynamic size is not known to stay below that.
    const Var far = select(ends < INT32_MAX, ends, ends.integer(kEnd));
    return sliceAxes(n[0], starts, ends.constant() ? far : ends, n.list(3, axesOf(count)), n.list(4, Sizes(count, 1)));
}

/// If a start is known only at run time, as in a loop over time steps, a Gather keeps the result's size known.
Results sliceTf(Operator& n) {
    const auto isFromShapes = [&](Var x) { return x.constant() || n.builder()[x.id()].isShapeArithmetic; };
    if (isFromShapes(n[1])) return sliceBySize(n[0], n[1], n[2]);
    Var x = n[0];
    for (const int64_t axis : axesOf(x.rank())) {
        const Var start = toInteger(at(toList(n[1]), axis));
        const Var size = toInteger(at(toList(n[2]), axis));
        const auto known = n.builder()[size.id()].elements;
        if (!start.constant() && known && known->size() == 1 && known->front().isNonNegative()) {
            x = gather(x, axis, {start + iota(size)});
        } else {
            const Var first = select(start < 0, start + x.size(axis), start);
            x = slice(x, axis, first, select(size < 0, x.size(axis), first + size));
        }
    }
    return x;
}

Results padOp(Operator& n) {
    const Var pads = fromPadRows(n[1]);
    const Var fill = toScalar(cast(n.optional(2).value_or(n[0].scalar(0)), n[0].type()));
    switch (n.parameter<wire::Pad>().mode()) {
        case wire::PadMode::Reflect: return pad(n[0], pads, fill, Pad::Mode::Reflect);
        case wire::PadMode::Edge: return pad(n[0], pads, fill, Pad::Mode::Edge);
        case wire::PadMode::Symmetric: return padSymmetric(n[0], pads);
        default: return pad(n[0], pads, fill);
    }
}

/// If the parameter has a nonzero axis, the input's axes align with the first axes of the result instead of the last.
Results broadcastTo(Operator& n) {
    const int64_t added = n.parameter<wire::Axis>().axis() != 0 ? product(n[1].shape()).number() - n[0].rank() : 0;
    if (added < 0 || added > kMaxRank) invalid("the shape does not fit the input {}", toText(n[0].shape()));
    return expand(reshape(n[0], {n[0].sizes(), n[0].integers(Sizes(added, 1))}), {toList(toInteger(n[1]))});
}

Results depthToSpaceOp(Operator& n) {
    const auto& parameter = n.parameter<wire::Blocks>();
    return depthToSpace(n[0], parameter.size(), n.hasChannelsLast(), parameter.has_channels_outermost());
}

Results spaceToDepthOp(Operator& n) {
    const auto& parameter = n.parameter<wire::Blocks>();
    const Var y = spaceToDepth(n[0], parameter.size(), n.hasChannelsLast());
    if (!parameter.has_channels_outermost()) return y;
    const int64_t axis = y.axis(n.hasChannelsLast() ? -1 : 1);
    const Var apart = splitAxis(y, axis, {int64_t{parameter.size()} * parameter.size(), -1});
    return mergeAxes(moveAxis(apart, axis, axis + 1), axis, axis + 2);
}

template <Var (*Move)(Var, const Sizes&, Var)>
Results spaceAndBatch(Operator& n) {
    const auto& parameter = n.parameter<wire::SpaceBatch>();
    const auto given = [&](size_t input, const wire::Blob* blob) {
        return n.has(input) ? n[input] : n.weights().ofBlob(orEmpty(blob));
    };
    const Var y = Move(reordered(n[0], n.order, Order::NHWC), knownIntegers(given(1, parameter.blocks()), "the blocks"),
                       given(2, parameter.pads()));
    return reordered(y, Order::NHWC, n.order);
}

Results reverse(Operator& n) {
    Var x = n[0];
    for (const int64_t axis : n.integers(1, {0})) x = flip(x, axis);
    return x;
}

/// An empty part may have any rank. So may any part of a Concat along the first axis, where MNN just appends the
/// elements.
Results concatOp(Operator& n) {
    const int64_t axis = n.parameter<wire::Axis>().axis();
    Vars parts = n.inputs();
    std::erase_if(parts, [](Var part) { return product(part.shape()) == 0; });
    if (parts.empty()) return n[0];
    for (Var& part : parts) {
        part = cast(part.rank() == 0 ? toList(part) : part, parts[0].type());
        if (axis == 0 && part.rank() != parts[0].rank())
            part = reshape(part, {part.integers({-1}), parts[0].sizes(1, parts[0].rank())});
    }
    return concat(parts, axis);
}

}  // namespace

const Lowerings kMovementOps = {
    {Kind::BatchToSpaceND, spaceAndBatch<batchToSpace>},
    {Kind::BroadcastTo, broadcastTo},
    {Kind::Concat, concatOp},
    {Kind::Const, constant},
    {Kind::ConvertTensor, convertTensor},
    {Kind::DepthToSpace, depthToSpaceOp},
    {Kind::ExpandDims,
     [](Operator& n) -> Results {
         return reshaped(n, insertAxes(n[0], n.list(1, {n.parameter<wire::ExpandDims>().axis()})));
     }},
    {Kind::Flatten, flattenOp},
    {Kind::Pack, [](Operator& n) -> Results { return stack(n.inputs(), n.parameter<wire::Pack>().axis()); }},
    {Kind::Padding, padOp},
    {Kind::Permute, permute},
    {Kind::Rank, [](Operator& n) -> Results { return n[0].integer(n[0].rank()); }},
    {Kind::Reshape, reshapeOp},
    {Kind::Reverse, reverse},
    {Kind::ReverseSequence,
     [](Operator& n) -> Results {
         const auto& parameter = n.parameter<wire::ReverseSequence>();
         return reverseSequences(n[0], n[1], parameter.time_axis(), parameter.batch_axis());
     }},
    {Kind::Shape, shapeOp},
    {Kind::Size, [](Operator& n) -> Results { return toScalar(productOf(n[0].sizes())); }},
    {Kind::Slice, splitOp},
    {Kind::SliceTf, sliceTf},
    {Kind::SpaceToBatchND, spaceAndBatch<spaceToBatch>},
    {Kind::SpaceToDepth, spaceToDepthOp},
    {Kind::Squeeze, squeezeOp},
    {Kind::StridedSlice, stridedSliceOp},
    {Kind::Tile, [](Operator& n) -> Results { return tile(n[0], n[1]); }},
    {Kind::TrainableParam, constant},
    {Kind::Transpose, [](Operator& n) -> Results { return transpose(n[0], n.integers(1, {})); }},
    {Kind::Unpack,
     [](Operator& n) -> Results { return unstack(n[0], n.parameter<wire::Axis>().axis(), n.outputCount()); }},
    {Kind::Unsqueeze, [](Operator& n) -> Results { return reshaped(n, insertAxes(n[0], axesToSqueeze(n))); }},
};

}  // namespace minnow::impl::mnn
