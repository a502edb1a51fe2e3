#include "converter/lowering/axes.hpp"

#include "core/composite/control_flow.hpp"

namespace minnow::impl::converter {
namespace {

/// Returns a list with an entry for each of `rank` axes, which is 0 for those in `axes` and 1 for the others.
Var unnamed(Var axes, int64_t rank) { return onAxes(axes.integers(Sizes(rank, 1)), axes, axes.integer(0)); }

/// Slices one axis with a Gather, since the step is known only at run time.
Var gatherSlice(Var x, int64_t axis, Var start, Var end, Var step) {
    const Var size = x.size(axis);
    const Var backwards = toInteger(step < 0);
    const auto place = [&](Var index, Var low) {
        return clip(select(index < 0, index + size, index), low, size - backwards);
    };
    start = place(start, x.integer(0));
    const Var count = maximum((place(end, -backwards) - start + step - call(Function::Sign, {step})) / step, 0);
    return gather(x, axis, {start + iota(count) * step});
}

}  // namespace

Var dropAxes(Var x, Var axes) {
    if (axes.constant()) return squeeze(x, axes.constant()->integers());
    const Var kept = add(TopK{}, {unnamed(axes, x.rank()), x.integers({x.rank() - axes.shape()[0].number()})});
    return reshape(x, {gather(x.sizes(), 0, {kept})});
}

Var insertAxes(Var x, Var axes) {
    if (axes.constant()) return unsqueeze(x, axes.constant()->integers());
    const Var kept = unnamed(axes, x.rank() + axes.shape()[0].number());
    return reshape(x, {gather(concat({x.integers({1}), x.sizes()}), 0, {add(Scan{}, {kept}) * kept})});
}

// Axes that are known only at run time are reduced one by one.
Var reduceAxes(Reduce::Kind kind, Var x, Var axes, bool keepDims) {
    if (axes.constant()) return reduce(kind, x, axes.constant()->integers(), keepDims);
    for (int64_t i = 0; i < axes.shape()[0].number(); ++i) {
        x = forAxis(at(axes, i), x.rank(), {x},
                    [&](const Vars& own, int64_t axis) { return reduce(kind, own[0], {axis}); });
    }
    return keepDims ? x : dropAxes(x, axes);
}

Var transposeBy(Var x, Var permutation) {
    if (permutation.constant()) return transpose(x, permutation.constant()->integers());
    if (x.rank() < 2) return x;
    permutation = reshape(permutation, {x.integers({x.rank()})});
    Vars strides;
    for (const int64_t axis : axesOf(x.rank())) strides.push_back(productOf(x.sizes(axis + 1, x.rank())));
    const Var sizes = gather(x.sizes(), 0, {permutation});
    const Var steps = gather(concat(strides), 0, {permutation});
    Var index = x.integer(0);
    for (const int64_t axis : axesOf(x.rank()))
        index = index + alongAxis(iota(at(sizes, axis)) * at(steps, axis), axis, x.rank());
    return gather(toList(x), 0, {index});
}

Var flipAxes(Var x, Var axes) {
    if (const Constant known = axes.constant()) {
        for (const int64_t axis : sortedAxes(x, known->integers())) x = flip(x, axis);
        return x;
    }
    const Var stays = 0 < unnamed(axes, x.rank());
    for (const int64_t axis : axesOf(x.rank())) {
        const Var places = iota(x.size(axis));
        x = gather(x, axis, {select(at(stays, axis), places, -1 - places)});
    }
    return x;
}

Var sliceAxes(Var x, Var starts, Var ends, Var axes, Var steps) {
    axes = normalAxes(axes, x.rank());
    if (axes.constant() && steps.constant())
        return add(Slice{axes.constant()->integers(), steps.constant()->integers()}, {x, starts, ends});
    for (const int64_t axis : axes.constant() ? axes.constant()->integers() : axesOf(x.rank())) {
        const auto own = [&](Var list, int64_t fallback) {
            return at(onAxes(x.integers(Sizes(x.rank(), fallback)), axes, list), axis);
        };
        x = gatherSlice(x, axis, own(starts, 0), own(ends, kEnd), own(steps, 1));
    }
    return x;
}

}  // namespace minnow::impl::converter
