#include "converter/lowering/runtime_axes.hpp"

namespace minnow::impl::converter {
namespace {

/// For each axis of x, whether it is among the `axes`.
Var maskOf(Var x, Var axes) {
    const Var none = cast(x.integers(Sizes(x.rank(), 0)), DataType::Int32);
    return 0 < scatter(none, 0, {toList(axes)}, none.scalar(1));
}

}  // namespace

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
    const Var mask = maskOf(x, axes);
    for (const int64_t axis : axesOf(x.rank())) {
        const Var places = iota(x.size(axis));
        x = gather(x, axis, {select(at(mask, axis), -1 - places, places)});
    }
    return x;
}

Var reduceOver(Reduce::Kind kind, Var x, Var axes, bool keepDims) {
    if (x.rank() == 0) return x;
    if (const Constant known = axes.constant()) {
        Axes named = known->integers();
        for (int64_t& axis : named) axis = x.axis(axis);
        return reduce(kind, x, axesOf(x.rank(), axesOf(x.rank(), named)), keepDims);
    }
    // The axes that stay go first, and the others become one last axis.
    const Var mask = maskOf(x, axes);
    const Var order = add(TopK{0, false}, {toInteger(mask), x.integers({x.rank()})});
    const Var kept = select(mask, x.integer(1), x.sizes());
    const Var rows = reshape(transposeBy(x, order), {productOf(kept), productOf(select(mask, x.sizes(), 1))});
    const Var y = reduce(kind, rows, {1});
    if (keepDims) return reshape(y, {kept});
    const Dim count = product(axes.shape());
    if (!count.isNumber()) unsupported("the number of its axes must be fixed, since it decides the rank");
    return reshape(y, {gather(kept, 0, {slice(order, 0, 0, std::max<int64_t>(x.rank() - count.number(), 0))})});
}

}  // namespace minnow::impl::converter
