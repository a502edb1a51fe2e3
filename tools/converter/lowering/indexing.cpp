#include "converter/lowering/indexing.hpp"

#include <bit>

#include "converter/lowering/algebra.hpp"

namespace minnow::impl::converter {

Var range(Var start, Var end, Var step) {
    const auto wide = [](Var x) { return cast(toScalar(x), DataType::Float64); };
    const auto isAlways = [](Var x, double value) {
        return x.constant() && x.constant()->reals() == std::vector{value};
    };
    // Counting in ones needs no float64, unless a float is subtracted and may round.
    const bool counts = isAlways(step, 1) && (!isFloat(start.type()) || isAlways(start, 0));
    const Var last = counts && isFloat(end.type()) ? ceil(end) : end;
    const Var count =
        counts ? toInteger(last) - toInteger(start) : toInteger(ceil((wide(end) - wide(start)) / wide(step)));
    const Var steps = cast(iota(maximum(count, 0)), start.type());
    return (counts ? steps : steps * toScalar(step)) + toScalar(start);
}

Var oneHot(Var indices, Var depth, int64_t axis) {
    axis = indices.axis(axis, 1);
    return equal(unsqueeze(toInteger(indices), {axis}), alongAxis(iota(depth), axis, indices.rank() + 1));
}

Var gatherElements(Var x, Var indices, int64_t axis) {
    if (x.rank() != indices.rank())
        invalid("the indices {} need the rank of {}", toText(indices.shape()), toText(x.shape()));
    return gather(x, 0, elementIndices(indices, axis));
}

Vars tupleIndices(Var tuples, int64_t batchAxes) {
    const int64_t count = tuples.shape()[tuples.axis(-1)].number();
    if (count < 1 || count > kMaxRank) invalid("the indices are tuples of {}", count);
    Vars indices = unstack(tuples, -1, count);
    for (int64_t axis = 0; axis < batchAxes; ++axis)
        indices.insert(indices.begin() + axis, positions(indices.back(), axis));
    return indices;
}

Vars topK(Var x, Var k, int64_t axis, bool largest) {
    const Var indices = add(TopK{x.axis(axis), largest}, {x, toList(toInteger(k))});
    return {gatherElements(x, indices, axis), indices};
}

Var argReduce(Var x, int64_t axis, bool largest) { return squeeze(add(ArgReduce{x.axis(axis), largest}, {x}), {axis}); }

Var cumulativeSum(Var x, int64_t axis, bool exclusive, bool backwards) {
    const auto inOrder = [&](Var y) { return backwards ? flip(y, axis) : y; };
    return inOrder(add(Scan{x.axis(axis), false, exclusive}, {inOrder(x)}));
}

Var reverseSequences(Var x, Var lengths, int64_t timeAxis, int64_t batchAxis) {
    const int64_t rank = std::max(x.axis(timeAxis), x.axis(batchAxis)) + 1;
    const Var ends = alongAxis(toInteger(lengths), x.axis(batchAxis), rank);
    Vars indices;
    for (const int64_t axis : axesOf(rank)) indices.push_back(alongAxis(iota(x.size(axis)), axis, rank));
    Var& steps = indices[x.axis(timeAxis)];
    steps = select(steps < ends, ends - 1 - steps, steps);
    return gather(x, 0, indices);
}

Vars unstack(Var x, int64_t axis, int64_t count) {
    Vars slices;
    for (int64_t i = 0; i < count; ++i) slices.push_back(pick(x, axis, i));
    return slices;
}

Distinct distinctSlices(Var x, int64_t axis, bool sorted) {
    const Var inverse = add(RankRows{}, {flatten(moveAxis(x, axis, 0), 1)});
    const Var count = maximum(largest(inverse, {0}), -1) + 1;
    const Var first = scatter(expand(x.size(axis), {count}), 0, {inverse}, positions(inverse, 0), Function::Min);
    if (sorted) return {first, inverse};
    const Var order = add(TopK{0, false}, {first, first.sizes()});
    const Var ranks = scatter(expand(x.integer(0), {first.sizes()}), 0, {order}, positions(order, 0));
    return {gather(first, 0, {order}), gather(ranks, 0, {inverse})};
}

Var stridedSlice(Var x, Var starts, Var ends, const Sizes& steps, const SliceMasks& masks) {
    const int64_t count = std::ssize(steps);
    if (count > 2 * kMaxRank) invalid("it has {} entries", count);
    const int64_t added = std::popcount(static_cast<uint32_t>(masks.newAxis & ~masks.ellipsis & ((1 << count) - 1)));
    const int64_t skipped = std::max<int64_t>(x.rank() - (count - 1 - added), 0);
    for (int64_t i = 0, axis = 0; i < count; ++i) {
        const auto has = [&](int32_t mask) { return (mask >> i & 1) != 0; };
        if (has(masks.ellipsis)) {
            axis += skipped;
        } else if (has(masks.newAxis)) {
            x = unsqueeze(x, {axis++});
        } else if (has(masks.index)) {
            x = gather(x, axis, {has(masks.noStart) ? x.integer(0) : toInteger(pick(starts, 0, i))});
        } else {
            const bool ascends = steps[i] > 0;
            const Var start = has(masks.noStart) ? x.integers({ascends ? 0 : -1}) : toInteger(at(starts, i));
            const Var end = has(masks.noEnd) ? x.integers({ascends ? kEnd : -kEnd}) : toInteger(at(ends, i));
            x = slice(x, axis++, start, end, steps[i]);
        }
    }
    return x;
}

Var sliceBySize(Var x, Var starts, Var sizes) {
    starts = toInteger(starts);
    if (starts.constant()) starts = select(starts < 0, starts + x.sizes(), starts);
    sizes = toInteger(sizes);
    const Var ends = select(sizes < 0, x.sizes(), starts + sizes);
    for (const int64_t axis : axesOf(x.rank())) x = slice(x, axis, at(starts, axis), at(ends, axis));
    return x;
}

}  // namespace minnow::impl::converter
