#include "converter/lowering/indexing.hpp"

#include "converter/lowering/detection.hpp"
#include "converter/raw_data.hpp"
#include "converter/tflite/ops/ops.hpp"

namespace minnow::impl::tflite {
namespace {

Var filled(Var value, Var shape) { return expand(toScalar(value), {toInteger(shape)}); }

Results gatherOp(Operator& n) {
    const auto& options = n.options<wire::Gather>();
    const int64_t axis = n[0].axis(options.axis());
    const int64_t batchAxes = options.batch_axes() + (options.batch_axes() < 0 ? n[1].rank() : 0);
    if (batchAxes == 0) return gather(n[0], axis, {n[1]});
    if (batchAxes < 0 || batchAxes > std::min(axis, n[1].rank())) invalid("it cannot have {} batch axes", batchAxes);
    const Var index = unsqueeze(toInteger(n[1]), axesOf(axis, axesOf(batchAxes)));
    Vars indices;
    for (const int64_t before : axesOf(axis))
        indices.push_back(alongAxis(iota(n[0].size(before)), before, index.rank()));
    indices.push_back(index);
    return gather(n[0], 0, indices);
}

/// The part is moved as far as it must be to fit.
Results updateSlice(Operator& n) {
    const Var starts = clip(toInteger(n[2]), n[2].integer(0), n[0].sizes() - n[1].sizes());
    int64_t end = n[0].rank();
    while (end > 1 && n[0].shape()[end - 1] == n[1].shape()[n[1].axis(end - 1)]) --end;
    Vars indices;
    for (const int64_t axis : axesOf(end))
        indices.push_back(alongAxis(iota(n[1].size(axis)) + at(starts, axis), axis, end));
    return scatter(n[0], 0, indices, n[1]);
}

Results sparseToDense(Operator& n) {
    const Vars indices = n[0].rank() == 2 ? tupleIndices(n[0]) : Vars{toList(n[0])};
    return scatter(filled(n[3], n[1]), 0, indices, n[2]);
}

Results segmentSum(Operator& n) {
    const Var count = maximum(largest(toInteger(n[1]), {0}), -1) + 1;
    return scatter(filled(n[0].scalar(0), concat({count, n[0].sizes(1, n[0].rank())})), 0, {n[1]}, n[0], Function::Add);
}

/// A value on a boundary belongs to the bucket after it.
Results bucketize(Operator& n) {
    const auto* list = n.options<wire::Bucketize>().boundaries();
    Tensor boundaries = fromBytes(DataType::Float32, {lengthOf(list)}, bytesOf(list));
    if (!std::ranges::is_sorted(boundaries.reals())) invalid("the boundaries must ascend");
    const DataType type = n[0].type() == DataType::Float64 ? DataType::Float64 : DataType::Float32;
    return add(Bucketize{true}, {cast(n[0], type), cast(n[0].constant(std::move(boundaries)), type)});
}

Results broadcastShapes(Operator& n) {
    const Var rank = maximum(n[0].size(0), n[1].size(0));
    const auto widened = [&](Var shape) { return flip(fitAxis(flip(shape, 0), 0, rank, 1), 0); };
    return select(equal(widened(n[0]), 1), widened(n[1]), widened(n[0]));
}

/// The indices, their scores if `HasScores`, and their number. The lists are filled up with zeros.
template <bool HasScores>
Results suppress(Operator& n) {
    if (HasScores && !(n[5].constant() && n[5].constant()->reals() == std::vector{0.0}))
        unsupported("soft suppression is not supported");
    const Var kept = pick(suppressBoxes(n[0], unsqueeze(n[1], {0}), n[2], n[3], n[4]), 1, 1);
    const Var most = toList(toInteger(n[2]));
    Vars results{reshape(fitAxis(kept, 0, most), {most}), toScalar(kept.size(0))};
    if (HasScores) results.insert(results.begin() + 1, reshape(fitAxis(gather(n[1], 0, {kept}), 0, most), {most}));
    return results;
}

constexpr Lowering kLowerings[] = {
    {"ARG_MAX", [](Operator& n) -> Results { return argReduce(n[0], n.integer(1), true); }},
    {"ARG_MIN", [](Operator& n) -> Results { return argReduce(n[0], n.integer(1), false); }},
    {"BROADCAST_ARGS", broadcastShapes},
    {"BUCKETIZE", bucketize},
    {"DYNAMIC_UPDATE_SLICE", updateSlice},
    {"EMBEDDING_LOOKUP", [](Operator& n) -> Results { return gather(n[1], 0, {n[0]}); }},
    {"FILL", [](Operator& n) -> Results { return filled(n[1], n[0]); }},
    {"GATHER", gatherOp},
    {"GATHER_ND", [](Operator& n) -> Results { return gather(n[0], 0, tupleIndices(n[1])); }},
    {"NON_MAX_SUPPRESSION_V4", suppress<false>},
    {"NON_MAX_SUPPRESSION_V5", suppress<true>},
    {"ONE_HOT",
     [](Operator& n) -> Results {
         return select(oneHot(n[0], n[1], n.options<wire::OneHot>().axis()), toScalar(n[2]), toScalar(n[3]));
     }},
    {"RANGE", [](Operator& n) -> Results { return range(n[0], n[1], n[2]); }},
    {"RANK", [](Operator& n) -> Results { return n.stored(0).integer(n.stored(0).rank()); }},
    {"REVERSE_SEQUENCE",
     [](Operator& n) -> Results {
         const auto& options = n.options<wire::ReverseSequence>();
         return reverseSequences(n[0], n[1], options.time_axis(), options.batch_axis());
     }},
    {"SCATTER_ND",
     [](Operator& n) -> Results {
         return scatter(filled(n[1].scalar(0), n[2]), 0, tupleIndices(n[0]), n[1], Function::Add);
     }},
    {"SEGMENT_SUM", segmentSum},
    {"SHAPE", [](Operator& n) -> Results { return n.stored(0).sizes(); }},
    {"SPARSE_TO_DENSE", sparseToDense},
    {"TOPK_V2", [](Operator& n) -> Results { return topK(n[0], n[1], -1); }},
    {"WHERE", [](Operator& n) -> Results { return transpose(add(NonZero{}, {n[0]}), {1, 0}); }},
    {"ZEROS_LIKE", [](Operator& n) -> Results { return filled(n[0].scalar(0), n[0].sizes()); }},
};

}  // namespace

Lowerings indexingOps() { return kLowerings; }

}  // namespace minnow::impl::tflite
