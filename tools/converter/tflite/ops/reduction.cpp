// Lowers TFLite's reductions: sums, means and extrema over axes, ARG_MAX and ARG_MIN, CUMSUM, and the sorted and
// unsorted segment reductions.

#include "converter/lowering/axes.hpp"
#include "converter/lowering/indexing.hpp"
#include "converter/tflite/ops/ops.hpp"

namespace minnow::impl::tflite {
namespace {

/// An axis may be named twice, and a scalar accepts any axes.
template <Reduce::Kind Kind>
Results reduceOp(Operator& n) {
    const Var x = n[0];
    if (x.rank() == 0) return x;
    Var axes = normalAxes(toList(n.stored(1)), x.rank());
    if (axes.constant()) axes = x.integers(axesOf(x.rank(), axesOf(x.rank(), axes.constant()->integers())));
    return reduceAxes(Kind, x, axes, n.options<wire::Reducer>().keeps_dims());
}

template <class Table>
Results argReduceOp(Operator& n) {
    expectOutputType(n, n.options<Table>().type());
    return forAxis(n.stored(1), n[0].rank(), {n[0]}, [](const Vars& x, int64_t axis) {
        return argReduce(x[0], axis, std::is_same_v<Table, wire::ArgMax>);
    });
}

Results cumsum(Operator& n) {
    const auto& o = n.options<wire::Cumsum>();
    return forAxis(n.stored(1), n[0].rank(), {n[0]}, [&](const Vars& x, int64_t axis) {
        return cumulativeSum(x[0], axis, o.is_exclusive(), o.is_reversed());
    });
}

/// Combines the slices of x that have the same id, starting from `empty`. A slice with a negative id is left out.
Var reduceSegments(Var x, Var ids, Var count, Function combine, Var empty) {
    const Var rows = expand(empty, {count + 1, x.sizes(ids.rank(), x.rank())});
    return slice(scatter(rows, 0, {maximum(ids, -1) + 1}, x, combine), 0, 1, kEnd);
}

Results segmentSum(Operator& n) {
    const Var count = maximum(largest(toInteger(n[1]), {0}), -1) + 1;
    return reduceSegments(n[0], n[1], count, Function::Add, n[0].scalar(0));
}

/// Returns the value of an empty segment. For a maximum or a minimum it is the type's finite extreme.
Var emptySegment(Var x, Function combine) {
    if (combine == Function::Add || combine == Function::Mul) return x.scalar(combine == Function::Add ? 0 : 1);
    if (isFloat(x.type())) return x.scalar((combine == Function::Max ? -1 : 1) * std::numeric_limits<float>::max());
    if (bitsOf(x.type()) > 32) unsupported("it takes no {}", nameOf(x.type()));
    return cast(x.integer(combine == Function::Max ? lowestOf(x.type()) : highestOf(x.type())), x.type());
}

// TensorFlow applies this op to a shape, to merge the axes of an einsum. A short list is therefore combined element by
// element, which the builder can track symbolically, so that the later sizes stay known.
template <Function Combine>
Results unsortedSegments(Operator& n) {
    constexpr int64_t kMaxShapeLength = 16;
    const Var x = n.stored(0);
    const Var count = toList(toInteger(toScalar(n.stored(2))));
    const Var empty = emptySegment(x, Combine);
    const Constant ids = n.stored(1).constant();
    const int64_t segments = count.constant() ? count.constant()->integer(0) : 0;
    const bool isShape = !isFloat(x.type()) && ids && x.rank() == 1 && x.shape() == toShape(ids->sizes()) &&
                         ids->count() <= kMaxShapeLength && segments >= 1 && segments <= kMaxShapeLength;
    if (!isShape) return reduceSegments(x, n.stored(1), count, Combine, empty);
    Vars results(segments, toList(empty));
    for (int64_t i = 0; i < ids->count(); ++i) {
        const int64_t id = ids->integer(i);
        if (id >= segments) invalid("there is no segment {} among {}", id, segments);
        if (id >= 0) results[id] = call(Combine, {results[id], at(x, i)});
    }
    return concat(results);
}

}  // namespace

const Lowerings kReductionOps = {
    {"ARG_MAX", argReduceOp<wire::ArgMax>},
    {"ARG_MIN", argReduceOp<wire::ArgMin>},
    {"CUMSUM", cumsum},
    {"MEAN", reduceOp<Reduce::Kind::Mean>},
    {"REDUCE_ALL", reduceOp<Reduce::Kind::Min>},
    {"REDUCE_ANY", reduceOp<Reduce::Kind::Max>},
    {"REDUCE_MAX", reduceOp<Reduce::Kind::Max>, kKeepsScale},
    {"REDUCE_MIN", reduceOp<Reduce::Kind::Min>, kKeepsScale},
    {"REDUCE_PROD", reduceOp<Reduce::Kind::Product>},
    {"SEGMENT_SUM", segmentSum},
    {"SUM", reduceOp<Reduce::Kind::Sum>},
    {"UNSORTED_SEGMENT_MAX", unsortedSegments<Function::Max>},
    {"UNSORTED_SEGMENT_MIN", unsortedSegments<Function::Min>},
    {"UNSORTED_SEGMENT_PROD", unsortedSegments<Function::Mul>},
    {"UNSORTED_SEGMENT_SUM", unsortedSegments<Function::Add>},
};

}  // namespace minnow::impl::tflite
