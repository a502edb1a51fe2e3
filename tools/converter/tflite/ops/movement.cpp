// Lowers TFLite's data movement: reshapes, transposes, slices, splits, pads and concatenation. On quantized tensors
// these ops copy the integers, except for CONCATENATION.

#include "converter/lowering/axes.hpp"
#include "converter/lowering/indexing.hpp"
#include "converter/lowering/rearrange.hpp"
#include "converter/tflite/ops/ops.hpp"

namespace minnow::impl::tflite {
namespace {

/// Unlike the other movement ops, CONCATENATION requantizes each input to the output's scale.
Results concatenation(Operator& n) {
    const auto& options = n.options<wire::Concatenation>();
    return clampTo(concat(isQuantized(n.output()) ? n.realInputs() : n.inputs(), options.axis()), options.activation());
}

/// Old files have the shape among the options, where [0] stands for a scalar.
Results reshapeOp(Operator& n) {
    if (n.has(1) && n.stored(1).rank() == 1) return reshape(n[0], {toInteger(n.stored(1))});
    const Sizes sizes = numbersOf(n.options<wire::Reshape>().shape());
    return reshape(n[0], {n[0].integers(sizes == Sizes{0} ? Sizes{} : sizes)});
}

Results squeezeOp(Operator& n) {
    Axes axes = numbersOf(n.options<wire::Squeeze>().axes());
    if (!axes.empty()) return squeeze(n[0], axes);
    for (const int64_t axis : axesOf(n[0].rank())) {
        const std::optional<bool> isOne = n.scope().isOne(n[0], axis);
        if (!isOne) return squeezeOnes(squeeze(n[0], axes));
        if (*isOne) axes.push_back(axis);
    }
    return squeeze(n[0], axes);
}

/// Returns, for each entry of a list, whether its bit of the mask is set.
Var bitsFor(Var list, int32_t mask) {
    return equal(call(Function::ShiftRight, {list.integer(mask), iota(list.size(0))}) % 2, 1);
}

/// Lowers a STRIDED_SLICE whose strides are known only at run time. `starts` has its mask applied already.
Var sliceByStrides(Var x, Var starts, Var ends, Var steps, const SliceMasks& masks) {
    if (masks.ellipsis != 0 || masks.newAxis != 0)
        unsupported("with an ellipsis or a new axis, its strides must be constant");
    const Var isIndex = bitsFor(steps, masks.index);
    steps = select(isIndex, steps.scalar(1), steps);
    ends = select(isIndex, starts + 1, ends);
    const Var isOpen = select(isIndex, equal(starts, -1), bitsFor(steps, masks.noEnd));
    ends = select(isOpen, select(steps < 0, x.integer(-kEnd), x.integer(kEnd)), ends);
    Axes dropped = axesOf(x.rank());
    std::erase_if(dropped, [&](int64_t axis) { return (masks.index >> axis & 1) == 0; });
    return squeeze(sliceAxes(x, starts, ends, iota(steps.size(0)), steps), dropped);
}

Results stridedSliceOp(Operator& n) {
    const auto& o = n.options<wire::StridedSlice>();
    SliceMasks masks{o.no_start(), o.no_end(), o.ellipsis(), o.new_axis(), o.index()};
    const Var starts = toInteger(n.stored(1));
    const Var steps = toInteger(n.stored(3));
    const auto realStarts = [&] { return select(bitsFor(steps, masks.noStart), -toInteger(steps < 0), starts); };
    Var ends = toInteger(n.stored(2));
    if (o.ends_are_offsets()) {
        // An offset counts from the slice's actual start. If it reaches past the end of the axis, the slice stops
        // there.
        const Var first = realStarts();
        ends = first + ends;
        ends = select(equal(first < 0, ends < 0), ends, select(first < 0, starts.integer(kEnd), starts.integer(-kEnd)));
        masks.noEnd = 0;
    }
    if (!steps.constant()) return sliceByStrides(n[0], realStarts(), ends, steps, masks);
    return stridedSlice(n[0], starts, ends, n.integers(3), masks);
}

/// Splits along an axis that may be known only at run time. `cut` returns the parts of its first input for a known
/// axis.
Vars splitAlong(Operator& n, Var axis, const Vars& inputs, const std::function<Vars(const Vars&, int64_t)>& cut) {
    if (axis.constant()) return cut(inputs, toScalar(axis).constant()->integer(0));
    Vars parts;
    for (int64_t i = 0; i < n.outputCount(); ++i) {
        parts.push_back(forAxis(axis, inputs[0].rank(), inputs, [&](const Vars& own, int64_t known) {
            const Vars all = cut(own, known);
            if (i >= std::ssize(all)) invalid("it has more outputs than sizes");
            return all[i];
        }));
    }
    return parts;
}

Results splitOp(Operator& n) {
    return splitAlong(n, n.stored(0), {n[1]},
                      [&](const Vars& x, int64_t axis) { return chunks(x[0], axis, n.outputCount()); });
}

Results splitBySizes(Operator& n) {
    return splitAlong(n, n.stored(2), {n[0], toInteger(n.stored(1))},
                      [](const Vars& x, int64_t axis) { return splitWithRest(x[0], axis, x[1]); });
}

Results padOp(Operator& n) { return pad(n[0], fromPadRows(n[1]), toScalar(n.optional(2).value_or(n[0].scalar(0)))); }

Results mirrorPad(Operator& n) {
    if (n.options<wire::MirrorPad>().is_symmetric()) return padSymmetric(n[0], fromPadRows(n[1]));
    return pad(n[0], fromPadRows(n[1]), n[0].scalar(0), Pad::Mode::Reflect);
}

/// Returns the number of block sizes. That must be fixed, although their values may be known only at run time.
int64_t countBlocks(Operator& n) {
    const Dim count = product(n.stored(1).shape());
    if (!count.isNumber() || count.number() >= n[0].rank())
        invalid("a tensor {} cannot have {} blocks", toText(n[0].shape()), count.text());
    return count.number();
}

Results spaceToBatchOp(Operator& n) {
    if (n.stored(1).constant()) return spaceToBatch(n[0], n.integers(1), n[2]);
    Var x = spaceToBatch(n[0], {}, n[2]);
    for (int64_t axis = countBlocks(n); axis > 0; --axis) {
        const Var block = toInteger(at(n.stored(1), axis - 1));
        x = reshape(x, {x.sizes(0, axis), x.size(axis) / block, block, x.sizes(axis + 1, x.rank())});
        x = mergeAxes(moveAxis(x, axis + 1, 0), 0, 2);
    }
    return x;
}

Results batchToSpaceOp(Operator& n) {
    if (n.stored(1).constant()) return batchToSpace(n[0], n.integers(1), n[2]);
    Var x = n[0];
    for (int64_t axis = 1; axis <= countBlocks(n); ++axis) {
        const Var block = toInteger(at(n.stored(1), axis - 1));
        x = reshape(x, {block, x.size(0) / block, x.sizes(1, x.rank())});
        x = mergeAxes(moveAxis(x, 0, axis + 1), axis, axis + 2);
    }
    return batchToSpace(x, {}, n[2]);
}

}  // namespace

const Lowerings kMovementOps = {
    {"BATCH_TO_SPACE_ND", batchToSpaceOp, kCopies},
    {"BROADCAST_TO", [](Operator& n) -> Results { return expand(n[0], {toInteger(n[1])}); }, kCopies},
    {"CONCATENATION", concatenation, kCopies},
    {"DEPTH_TO_SPACE",
     [](Operator& n) -> Results { return depthToSpace(n[0], n.options<wire::DepthToSpace>().block(), true); }, kCopies},
    {"EXPAND_DIMS", [](Operator& n) -> Results { return insertAxes(n[0], toList(toInteger(n.stored(1)))); }, kCopies},
    {"MIRROR_PAD", mirrorPad, kCopies},
    {"PACK", [](Operator& n) -> Results { return stack(n.inputs(), n.options<wire::Pack>().axis()); }, kCopies},
    {"PAD", padOp, kCopies},
    {"PADV2", padOp, kCopies},
    {"RESHAPE", reshapeOp, kCopies},
    {"REVERSE_V2", [](Operator& n) -> Results { return flipAxes(n[0], toList(toInteger(n.stored(1)))); }, kCopies},
    {"SLICE", [](Operator& n) -> Results { return sliceBySize(n[0], n[1], n[2]); }, kCopies},
    {"SPACE_TO_BATCH_ND", spaceToBatchOp, kCopies},
    {"SPACE_TO_DEPTH",
     [](Operator& n) -> Results { return spaceToDepth(n[0], n.options<wire::SpaceToDepth>().block(), true); }, kCopies},
    {"SPLIT", splitOp, kCopies},
    {"SPLIT_V", splitBySizes, kCopies},
    {"SQUEEZE", squeezeOp, kCopies},
    {"STRIDED_SLICE", stridedSliceOp, kCopies},
    {"TILE", [](Operator& n) -> Results { return tile(n[0], n[1]); }, kCopies},
    {"TRANSPOSE", [](Operator& n) -> Results { return transposeBy(n[0], n.stored(1)); }, kCopies},
    {"UNPACK", [](Operator& n) -> Results { return unstack(n[0], n.options<wire::Unpack>().axis(), n.outputCount()); },
     kCopies},
};

}  // namespace minnow::impl::tflite
