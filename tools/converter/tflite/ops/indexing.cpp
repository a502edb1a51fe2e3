// Lowers TFLite's indexing ops: gathers and scatters, shape queries, TopK, Unique, matrix diagonals and non-maximum
// suppression (NMS).

#include "converter/lowering/indexing.hpp"

#include "converter/lowering/detection.hpp"
#include "converter/raw_data.hpp"
#include "converter/tflite/ops/ops.hpp"

namespace minnow::impl::tflite {
namespace {

Var filled(Var value, Var shape) { return expand(toScalar(value), {toInteger(shape)}); }

/// Returns the rank of the first input, without the axis that holds a complex number's parts.
int64_t rankOf(Operator& n) { return n.stored(0).rank() - (isComplex(n.input(0)) ? 1 : 0); }

Results shapeOp(Operator& n) {
    expectOutputType(n, n.options<wire::ShapeOf>().type());
    return n.stored(0).sizes(0, rankOf(n));
}

Results gatherOp(Operator& n) {
    const auto& options = n.options<wire::Gather>();
    const Var x = n[0];
    const Var given = n.stored(1);
    const int64_t axis = x.axis(options.axis());
    const int64_t batchAxes = options.batch_axes() + (options.batch_axes() < 0 ? given.rank() : 0);
    if (batchAxes == 0) return gather(x, axis, {given});
    if (batchAxes < 0 || batchAxes > std::min(axis, given.rank())) invalid("it cannot have {} batch axes", batchAxes);
    const Var index = unsqueeze(toInteger(given), axesOf(axis, axesOf(batchAxes)));
    Vars indices;
    for (const int64_t before : axesOf(axis)) indices.push_back(alongAxis(iota(x.size(before)), before, index.rank()));
    indices.push_back(index);
    return gather(x, 0, indices);
}

/// The start indices are clamped so that the update fits inside the operand.
Results updateSlice(Operator& n) {
    if (n[0].rank() == 0) return n[1];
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

Results scatterNd(Operator& n) {
    return scatter(filled(n.stored(1).scalar(0), n[2]), 0, tupleIndices(n[0]), n.stored(1), Function::Add);
}

Results oneHotOp(Operator& n) {
    return select(oneHot(n[0], n[1], n.options<wire::OneHot>().axis()), toScalar(n.stored(2)), toScalar(n.stored(3)));
}

Results unique(Operator& n) {
    const auto [first, inverse] = distinctSlices(n.stored(0), 0, false);
    return Vars{gather(n.stored(0), 0, {first}), inverse};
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

/// Returns the selected indices, their scores if `HasScores`, and their count. The lists are padded with zeros.
template <bool HasScores>
Results suppress(Operator& n) {
    const bool isSoft = HasScores && !(n[5].constant() && n[5].constant()->reals() == std::vector{0.0});
    const auto hard = [&] {
        // In TFLite an IoU that equals the threshold suppresses too, so the primitive gets the next smaller float.
        const Var iouThreshold = n[3] * (1 - 0x1p-24) - std::numeric_limits<float>::min();
        const Var kept = pick(nmsPerClass(n[0], unsqueeze(n[1], {0}), n[2], iouThreshold, n[4]), 1, 1);
        return Vars{kept, gather(n[1], 0, {kept})};
    };
    const Vars found = isSoft ? softNms(n[0], n[1], n[2], n[3], n[4], n[5]) : hard();
    const Var maxBoxes = toList(toInteger(n[2]));
    const auto zeroPadded = [&](Var list) { return reshape(fitAxis(list, 0, maxBoxes), {maxBoxes}); };
    const Var count = toScalar(found[0].size(0));
    return HasScores ? Vars{zeroPadded(found[0]), zeroPadded(found[1]), count} : Vars{zeroPadded(found[0]), count};
}

}  // namespace

const Lowerings kIndexingOps = {
    {"BROADCAST_ARGS", broadcastShapes},
    {"BUCKETIZE", bucketize},
    {"DYNAMIC_UPDATE_SLICE", updateSlice, kCopies},
    {"FILL", [](Operator& n) -> Results { return filled(n[1], n[0]); }, kCopies},
    {"GATHER", gatherOp, kCopies},
    {"GATHER_ND", [](Operator& n) -> Results { return gather(n[0], 0, tupleIndices(n.stored(1))); }, kCopies},
    {"MATRIX_DIAG", [](Operator& n) -> Results { return diagonalMatrix(n.stored(0)); }},
    {"MATRIX_SET_DIAG", [](Operator& n) -> Results { return withDiagonal(n[1], n[0]); }, kCopies},
    {"NON_MAX_SUPPRESSION_V4", suppress<false>},
    {"NON_MAX_SUPPRESSION_V5", suppress<true>},
    {"ONE_HOT", oneHotOp},
    {"RANGE", [](Operator& n) -> Results { return range(n[0], n[1], n[2]); }},
    {"RANK", [](Operator& n) -> Results { return n.stored(0).integer(rankOf(n)); }},
    {"REVERSE_SEQUENCE",
     [](Operator& n) -> Results {
         const auto& options = n.options<wire::ReverseSequence>();
         return reverseSequences(n[0], n[1], options.time_axis(), options.batch_axis());
     },
     kCopies},
    {"SCATTER_ND", scatterNd},
    {"SHAPE", shapeOp},
    {"SPARSE_TO_DENSE", sparseToDense, kCopies},
    {"TOPK_V2", [](Operator& n) -> Results { return topK(n.stored(0), n.stored(1), -1); }},
    {"UNIQUE", unique},
    {"WHERE", [](Operator& n) -> Results { return transpose(add(NonZero{}, {n.stored(0)}), {1, 0}); }},
    {"ZEROS_LIKE", [](Operator& n) -> Results { return filled(n[0].scalar(0), n[0].sizes()); }, kCopies},
};

Var withDiagonal(Var diagonals, Var others) {
    const Var columns = unsqueeze(fitAxis(diagonals, -1, others.size(-1)), {-2});
    return select(equal(positions(others, -2), positions(others, -1)), columns, others);
}

Var diagonalMatrix(Var diagonals) {
    return withDiagonal(diagonals, expand(diagonals.scalar(0), {diagonals.sizes(), diagonals.size(-1)}));
}

}  // namespace minnow::impl::tflite
