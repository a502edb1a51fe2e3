// Lowers the ops that select or place elements by index: the Gather and Scatter families, TopK, Unique, NonZero,
// OneHot, Range, Trilu, Bucketize and NonMaxSuppression (NMS).

#include "converter/lowering/indexing.hpp"

#include <algorithm>
#include <cmath>

#include "converter/lowering/functions.hpp"
#include "converter/onnx/ops/ops.hpp"

namespace minnow::impl::onnx {
namespace {

/// Scatters with the reduction "mean". The old value counts once in the mean, and an integer mean is rounded down.
Var scatterMean(Var x, const Vars& indices, Var updates) {
    const DataType type = bitsOf(x.type()) < 64 && !isFloat(x.type()) ? DataType::Int64 : x.type();
    const Var sums = scatter(cast(x, type), 0, indices, cast(updates, type), Function::Add);
    const Var counts = scatter(expand(sums.scalar(1), {x.sizes()}), 0, indices, sums.scalar(1), Function::Add);
    return cast(isFloat(type) ? sums / counts : floorDivide(sums, counts), x.type());
}

Var scatterBy(SourceNode& n, Var x, const Vars& indices) {
    if (n.text("reduction", "none") == "mean") return scatterMean(x, indices, n[2]);
    return scatter(x, 0, indices, n[2],
                   n.choice<Function>("reduction", {{"none", Function::Identity},
                                                    {"add", Function::Add},
                                                    {"mul", Function::Mul},
                                                    {"max", Function::Max},
                                                    {"min", Function::Min}}));
}

Items scatterElements(SourceNode& n) {
    if (n[0].rank() != n[1].rank())
        invalid("the indices {} need the rank of {}", toText(n[1].shape()), toText(n[0].shape()));
    return scatterBy(n, n[0], elementIndices(n[1], n.integer("axis", 0)));
}

Items scatterNd(SourceNode& n) {
    if (n[1].shape()[n[1].axis(-1)] != 0) return scatterBy(n, n[0], tupleIndices(n[1], 0));
    // A tuple of no indices stands for the whole tensor.
    const Var zeros = expand(n[1].integer(0), {n[1].sizes(0, n[1].axis(-1))});
    return squeeze(scatterBy(n, unsqueeze(n[0], {0}), {zeros}), {0});
}

Items rangeOp(SourceNode& n) {
    n.ignore("stash_type");  // 16-bit floats are computed as float32 anyway.
    return range(n[0], n[1], n[2]);
}

Items tensorScatter(SourceNode& n) {
    const int64_t axis = n[0].axis(n.integer("axis", -2));
    const Var leading = expand(n[0].integer(0), {n[1].sizes(0, axis + 1)});
    Var indices = leading + positions(leading, axis);
    if (const std::optional<Var> starts = n.optional(2)) indices = indices + alongAxis(*starts, 0, axis + 1);
    if (n.choice<bool>("mode", {{"linear", false}, {"circular", true}})) indices = indices % n[0].size(axis);
    return scatter(n[0], 0, elementIndices(indices, axis), n[1]);
}

Items oneHotOp(SourceNode& n) {
    const Var depth = toScalar(toInteger(n[1]));
    const Var index = toInteger(n[0]);
    const Var hot = oneHot(select(index < 0, index + depth, index), depth, n.integer("axis", -1));
    return select(hot, pick(n[2], 0, 1), pick(n[2], 0, 0));
}

/// Returns how far each element lies above the main diagonal.
Var diagonals(Var x) { return positions(x, -1) - positions(x, -2); }

Items trilu(SourceNode& n) {
    const Var k = toScalar(n.optional(1).value_or(n[0].integer(0)));
    // This is the column at which each row meets the diagonal. The clip keeps the sum from overflowing. An offset that
    // follows from sizes needs none, and stays an expression by which a causal mask can be recognized.
    const bool isOfSizes = k.builder()[k.id()].isShapeArithmetic;
    const Var edge = positions(n[0], -2) + (isOfSizes ? k : clip(k, k.integer(-kEnd / 2), k.integer(kEnd / 2)));
    const Var column = positions(n[0], -1);
    return select(n.flag("upper", true) ? edge <= column : column <= edge, n[0], 0);
}

Items compress(SourceNode& n) {
    const Var chosen = toList(add(NonZero{}, {toList(n[1])}));
    return n.has("axis") ? gather(n[0], n.integer("axis"), {chosen}) : gather(toList(n[0]), 0, {chosen});
}

Items reverseSequence(SourceNode& n) {
    const int64_t time = n.integer("time_axis", 0);
    const int64_t batch = n.integer("batch_axis", 1);
    if (time + batch != 1 || time * batch != 0) invalid("the time and batch axes must be 0 and 1");
    return reverseSequences(n[0], n[1], time, batch);
}

Items topKOp(SourceNode& n) {
    n.flag("sorted");  // The result is always sorted, which a value of 0 permits too.
    return topK(n[0], n.has("k") ? n[0].integers({n.integer("k")}) : n[1], n.integer("axis", -1),
                n.flag("largest", true));
}

Items unique(SourceNode& n) {
    const Var x = n.has("axis") ? n[0] : toList(n[0]);
    const int64_t axis = n.integer("axis", 0);
    const auto [first, inverse] = distinctSlices(x, axis, n.flag("sorted", true));
    const Var zeros = expand(x.integer(0), {first.sizes()});
    return Vars{gather(x, axis, {first}), first, inverse, scatter(zeros, 0, {inverse}, x.integer(1), Function::Add)};
}

Items nonMaxSuppression(SourceNode& n) {
    Var boxes = n[0];
    if (n.flag("center_point_box")) {
        const Vars halves = chunks(boxes, -1, 2);
        boxes = concat({halves[0] - halves[1] * 0.5, halves[0] + halves[1] * 0.5}, -1);
    }
    return add(NonMaxSuppression{},
               {boxes, n[1], n.optional(2).value_or(boxes.integer(0)), n.optional(3).value_or(n[1].scalar(0)),
                n.optional(4).value_or(n[1].scalar(-INFINITY))});
}

/// Returns the type in which PyTorch would compare values of the two types.
DataType commonType(DataType a, DataType b) {
    if (a == b) return a;
    if (isFloat(a) || isFloat(b))
        return a == DataType::Float64 || b == DataType::Float64 ? DataType::Float64 : DataType::Float32;
    if (a != DataType::UInt64 && b != DataType::UInt64) return DataType::Int64;
    if (isSigned(a) || isSigned(b)) unsupported("{} and {} have no common type", nameOf(a), nameOf(b));
    return DataType::UInt64;
}

Items bucketize(SourceNode& n) {
    n.expectNoInputFrom(2);
    const DataType type = commonType(n[0].type(), n[1].type());
    const Var boundaries = cast(n[1], type);
    if (const Constant known = boundaries.constant(); known && !std::ranges::is_sorted(known->reals()))
        invalid("the boundaries must ascend");
    return add(Bucketize{n.flag("right")}, {cast(n[0], type), boundaries});
}

}  // namespace

const Lowerings kIndexingOps = {
    {"Compress", compress},
    {"EyeLike",
     [](SourceNode& n) -> Items {
         return cast(equal(diagonals(n[0]), n[0].integer(n.integer("k", 0))), n.type("dtype", n[0].type()));
     }},
    {"Gather", [](SourceNode& n) -> Items { return gather(n[0], n.integer("axis", 0), {n[1]}); }},
    {"GatherElements", [](SourceNode& n) -> Items { return gatherElements(n[0], n[1], n.integer("axis", 0)); }},
    {"GatherND",
     [](SourceNode& n) -> Items { return gather(n[0], 0, tupleIndices(n[1], n.integer("batch_dims", 0))); }},
    {"NonMaxSuppression", nonMaxSuppression},
    {"NonZero", [](SourceNode& n) -> Items { return add(NonZero{}, {n[0]}); }},
    {"OneHot", oneHotOp},
    {"Range", rangeOp},
    {"ReverseSequence", reverseSequence},
    {"Scatter", scatterElements},
    {"ScatterElements", scatterElements},
    {"ScatterND", scatterNd},
    {"TensorScatter", tensorScatter},
    {"TopK", topKOp},
    {"Trilu", trilu},
    {"Unique", unique},
    {"minnow.Bucketize", bucketize},
};

}  // namespace minnow::impl::onnx
