// Lowers MNN's indexing ops: Gather and Scatter in their forms, TopK, ArgMax, CumSum, Unique and non-maximum
// suppression (NMS).

#include "converter/lowering/indexing.hpp"

#include <cmath>

#include "converter/lowering/detection.hpp"
#include "converter/mnn/ops/ops.hpp"

namespace minnow::impl::mnn {
namespace {

/// An out-of-range index gives zeros. An axis in the parameter takes precedence over one in the inputs.
Results gatherOp(Operator& n) {
    n.order = n.input(0).order;
    const int64_t given = n.integer(2, 0);
    const int64_t axis = n[0].axis(n.table().parameter_as_Axis() ? n.parameter<wire::Axis>().axis() : given);
    const Var indices = n[1];
    const Var size = cast(toScalar(n[0].size(axis)), indices.type());
    const Var inside = 0 <= indices && indices < size;
    const Constant known = inside.constant();
    if (known && std::ranges::count(known->integers(), 0) == 0) return gather(n[0], axis, {indices});
    const Var spread = reshape(inside, {indices.sizes(), indices.integers(Sizes(n[0].rank() - axis - 1, 1))});
    return select(spread, gather(n[0], axis, {select(inside, indices, 0)}), 0);
}

/// With batch axes, MNN's converter has added the offset of each batch to the indices already.
Results gatherTuples(Operator& n) {
    const int64_t batchAxes = n.parameter<wire::Axis>().axis();
    const Vars indices = tupleIndices(toInteger(n[1]));
    if (batchAxes == 0) return gather(n[0], 0, indices);
    const int64_t end = batchAxes + std::ssize(indices);
    if (batchAxes < 0 || end > n[0].rank())
        invalid("the indices do not fit {} batch axes of {}", batchAxes, toText(n[0].shape()));
    Var row = indices[0];
    for (int64_t i = 1; i < std::ssize(indices); ++i) row = row * toScalar(n[0].size(batchAxes + i)) + indices[i];
    return gather(mergeAxes(n[0], 0, end), 0, {row});
}

/// Returns the function by which a scatter combines an update with the old value. Without one, the update replaces it.
Function combination(Operator& n) {
    const wire::BinaryOp* given = n.table().parameter_as_BinaryOp();
    if (!given || given->function() == wire::Binary::None) return Function::Identity;
    switch (given->function()) {
        case wire::Binary::Add: return Function::Add;
        case wire::Binary::Mul: return Function::Mul;
        case wire::Binary::Minimum: return Function::Min;
        case wire::Binary::Maximum: return Function::Max;
        default: unsupported("it cannot combine by {}", EnumNameBinary(given->function()));
    }
}

Results scatterTuples(Operator& n) {
    return scatter(n.has(3) ? n[3] : expand(n[1].scalar(0), {toInteger(n[2])}), 0, tupleIndices(n[0]), n[1],
                   combination(n));
}

template <bool Largest>
Results argOp(Operator& n) {
    const auto& parameter = n.parameter<wire::ArgMax>();
    if (n.input(0).order == wire::Order::NC4HW4) unsupported("Caffe's form is not supported");
    return argReduce(n[0], parameter.axis(), Largest);
}

Results cumsum(Operator& n) {
    const auto& parameter = n.parameter<wire::CumSum>();
    return forAxis(n.list(1, {0}), n[0].rank(), {n[0]}, [&](const Vars& x, int64_t axis) {
        return cumulativeSum(x[0], axis, parameter.is_exclusive(), parameter.is_reversed());
    });
}

Results suppress(Operator& n) {
    return pick(nmsPerClass(n[0], unsqueeze(n[1], {0}), n[2], n.optional(3).value_or(n[1].scalar(0)),
                            n.optional(4).value_or(n[1].scalar(-INFINITY))),
                1, 1);
}

Results detection(Operator& n) {
    const auto& p = n.parameter<wire::Detection>();
    const std::vector<double> scales =
        p.scales() ? std::vector<double>(p.scales()->begin(), p.scales()->end()) : std::vector<double>();
    return detect(n[0], n[1], n[2],
                  {p.classes(), p.max_boxes(), p.classes_per_box(), p.max_per_class(), p.suppresses_by_class(),
                   p.min_score(), p.iou_threshold(), scales});
}

/// Returns the sorted distinct values. With two outputs, the second is each element's index among those values. With
/// four, they are the outputs of ONNX's Unique.
Results unique(Operator& n) {
    const Var x = toList(n[0]);
    const auto [first, places] = distinctSlices(x, 0, true);
    const Var values = gather(x, 0, {first});
    if (n.outputCount() <= 2) return Vars{values, places};
    const Var counts = scatter(expand(x.integer(0), {first.sizes()}), 0, {places}, x.integer(1), Function::Add);
    return Vars{values, first, places, counts};
}

Results eyeLike(Operator& n) {
    const Var diagonal = n.has(1) ? toScalar(toInteger(n[1])) : n[0].integer(0);
    return expand(cast(equal(positions(n[0], -1) - positions(n[0], -2), diagonal), n[0].type()), {n[0].sizes()});
}

}  // namespace

const Lowerings kIndexingOps = {
    {Kind::ArgMax, argOp<true>},
    {Kind::ArgMin, argOp<false>},
    {Kind::CumSum, cumsum},
    {Kind::DetectionPostProcess, detection},
    {Kind::EyeLike, eyeLike},
    {Kind::Fill, [](Operator& n) -> Results { return expand(toScalar(n[1]), {toList(toInteger(n[0]))}); }},
    {Kind::Gather, gatherOp},
    {Kind::GatherElements, [](Operator& n) -> Results { return gatherElements(n[0], n[1], n.integer(2, 0)); }},
    {Kind::GatherND, gatherTuples},
    {Kind::GatherV2, gatherOp},
    {Kind::NonMaxSuppressionV2, suppress},
    {Kind::OneHot,
     [](Operator& n) -> Results {
         return select(oneHot(n[0], n[1], n.parameter<wire::OneHot>().axis()), toScalar(n[2]), toScalar(n[3]));
     }},
    {Kind::Range, [](Operator& n) -> Results { return range(n[0], n[1], n[2]); }},
    {Kind::ScatterElements,
     [](Operator& n) -> Results {
         return scatter(n[0], 0, elementIndices(toInteger(n[1]), n.integer(3, 0)), n[2], combination(n));
     }},
    {Kind::ScatterNd, scatterTuples},
    {Kind::TopKV2,
     [](Operator& n) -> Results { return topK(n[0], n[1], n.integer(2, -1), n.parameter<wire::TopK>().largest()); }},
    {Kind::Unique, unique},
    {Kind::Where, [](Operator& n) -> Results { return transpose(add(NonZero{}, {n[0]}), {1, 0}); }},
    {Kind::ZerosLike, [](Operator& n) -> Results { return expand(n[0].scalar(0), {n[0].sizes()}); }},
};

}  // namespace minnow::impl::mnn
