#include "converter/lowering/indexing.hpp"

#include <cmath>

#include "converter/lowering/detection.hpp"
#include "converter/mnn/ops/ops.hpp"

namespace minnow::impl::mnn {
namespace {

using wire::Kind;

Results gatherOp(Operator& n) {
    n.order = n.input(0).order;
    return gather(n[0], n.integer(2, n.parameter<wire::Axis>().axis()), {n[1]});
}

/// A function below 0, or none, replaces.
Function combination(Operator& n) {
    const wire::BinaryOp* given = n.table().parameter_as_BinaryOp();
    if (!given || static_cast<int>(given->function()) < 0) return Function::Identity;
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
    return cumulativeSum(n[0], n.integer(1, 0), parameter.is_exclusive(), parameter.is_reversed());
}

Results suppress(Operator& n) {
    return pick(suppressBoxes(n[0], unsqueeze(n[1], {0}), n[2], n.optional(3).value_or(n[1].scalar(0)),
                              n.optional(4).value_or(n[1].scalar(-INFINITY))),
                1, 1);
}

Results detection(Operator& n) {
    const auto& p = n.parameter<wire::Detection>();
    const std::vector<double> scales =
        p.scales() ? std::vector<double>(p.scales()->begin(), p.scales()->end()) : std::vector<double>();
    return detect(n[0], n[1], n[2],
                  {p.classes(), p.most(), p.classes_per_box(), p.most_per_class(), p.suppresses_by_class(),
                   p.least_score(), p.overlap(), scales});
}

constexpr Lowering kLowerings[] = {
    {Kind::ArgMax, argOp<true>},
    {Kind::ArgMin, argOp<false>},
    {Kind::CumSum, cumsum},
    {Kind::DetectionPostProcess, detection},
    {Kind::Fill, [](Operator& n) -> Results { return expand(toScalar(n[1]), {toInteger(n[0])}); }},
    {Kind::Gather, gatherOp},
    {Kind::GatherElements, [](Operator& n) -> Results { return gatherElements(n[0], n[1], n.integer(2, 0)); }},
    {Kind::GatherND,
     [](Operator& n) -> Results { return gather(n[0], 0, tupleIndices(n[1], n.parameter<wire::Axis>().axis())); }},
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
    {Kind::Where, [](Operator& n) -> Results { return transpose(add(NonZero{}, {n[0]}), {1, 0}); }},
    {Kind::ZerosLike, [](Operator& n) -> Results { return expand(n[0].scalar(0), {n[0].sizes()}); }},
};

}  // namespace

Lowerings indexingOps() { return kLowerings; }

}  // namespace minnow::impl::mnn
