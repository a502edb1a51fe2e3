#include "converter/lowering/blocks.hpp"
#include "converter/lowering/indexing.hpp"
#include "converter/tflite/ops/ops.hpp"

namespace minnow::impl::tflite {
namespace {

Results concatenation(Operator& n) {
    const auto& options = n.options<wire::Concatenation>();
    return activate(concat(n.inputs(), options.axis()), options.activation());
}

/// Old files have the shape among the options, where [0] is that of a scalar.
Results reshapeOp(Operator& n) {
    if (n.has(1) && n.stored(1).rank() == 1) return reshape(n[0], {toInteger(n.stored(1))});
    const Sizes sizes = numbersOf(n.options<wire::Reshape>().shape());
    return reshape(n[0], {n[0].integers(sizes == Sizes{0} ? Sizes{} : sizes)});
}

Results squeezeOp(Operator& n) {
    const Axes axes = numbersOf(n.options<wire::Squeeze>().axes());
    return axes.empty() ? squeezeOnes(n[0]) : squeeze(n[0], axes);
}

Results stridedSliceOp(Operator& n) {
    const auto& o = n.options<wire::StridedSlice>();
    return stridedSlice(n[0], n[1], o.ends_are_offsets() ? n[1] + n[2] : n[2], n.integers(3),
                        {o.no_start(), o.no_end(), o.ellipsis(), o.new_axis(), o.index()});
}

Results splitBySizes(Operator& n) { return splitWithRest(n[0], n.integer(2), toInteger(n[1])); }

Results padOp(Operator& n) { return pad(n[0], fromPadRows(n[1]), toScalar(n.optional(2).value_or(n[0].scalar(0)))); }

Results mirrorPad(Operator& n) {
    if (n.options<wire::MirrorPad>().is_symmetric()) return padSymmetric(n[0], fromPadRows(n[1]));
    return pad(n[0], fromPadRows(n[1]), n[0].scalar(0), Pad::Mode::Reflect);
}

Results reverse(Operator& n) {
    Var x = n[0];
    for (const int64_t axis : n.integers(1)) x = flip(x, axis);
    return x;
}

constexpr Lowering kLowerings[] = {
    {"BATCH_TO_SPACE_ND", [](Operator& n) -> Results { return batchToSpace(n[0], n.integers(1), n[2]); }},
    {"BROADCAST_TO", [](Operator& n) -> Results { return expand(n[0], {toInteger(n[1])}); }},
    {"CONCATENATION", concatenation},
    {"DEPTH_TO_SPACE",
     [](Operator& n) -> Results { return depthToSpace(n[0], n.options<wire::DepthToSpace>().block(), true); }},
    {"EXPAND_DIMS", [](Operator& n) -> Results { return unsqueeze(n[0], n.integers(1)); }},
    {"MIRROR_PAD", mirrorPad},
    {"PACK", [](Operator& n) -> Results { return stack(n.inputs(), n.options<wire::Pack>().axis()); }},
    {"PAD", padOp},
    {"PADV2", padOp},
    {"RESHAPE", reshapeOp},
    {"REVERSE_V2", reverse},
    {"SLICE", [](Operator& n) -> Results { return sliceBySize(n[0], n[1], n[2]); }},
    {"SPACE_TO_BATCH_ND", [](Operator& n) -> Results { return spaceToBatch(n[0], n.integers(1), n[2]); }},
    {"SPACE_TO_DEPTH",
     [](Operator& n) -> Results { return spaceToDepth(n[0], n.options<wire::SpaceToDepth>().block(), true); }},
    {"SPLIT", [](Operator& n) -> Results { return chunks(n[1], n.integer(0), n.outputCount()); }},
    {"SPLIT_V", splitBySizes},
    {"SQUEEZE", squeezeOp},
    {"STRIDED_SLICE", stridedSliceOp},
    {"TILE", [](Operator& n) -> Results { return tile(n[0], n[1]); }},
    {"TRANSPOSE", [](Operator& n) -> Results { return transpose(n[0], n.integers(1)); }},
    {"UNPACK", [](Operator& n) -> Results { return unstack(n[0], n.options<wire::Unpack>().axis(), n.outputCount()); }},
};

}  // namespace

Lowerings movementOps() { return kLowerings; }

}  // namespace minnow::impl::tflite
