#include "converter/lowering/algebra.hpp"

#include <algorithm>

#include "core/composite/control_flow.hpp"
#include "core/ops/window.hpp"

namespace minnow::impl::converter {

Var pooled(Pool::Kind kind, Var x, const Sizes& kernel, const Window& window) {
    const auto isWhole = [](const WindowAxis& axis) {
        return axis.input == axis.kernel && axis.before == 0 && axis.after == 0 && axis.output == 1;
    };
    if (kind == Pool::Kind::Sum || !std::ranges::all_of(slide(window, kernel, x.shape()), isWhole))
        return add(Pool{kind, kernel, window}, {x});
    return reduce(kind == Pool::Kind::Max ? Reduce::Kind::Max : Reduce::Kind::Mean, x,
                  axesOf(x.rank(), {0, channelAxis(window)}));
}

Var sumNeighbours(Var x, int64_t axis, int64_t before, int64_t after) {
    const Var lines = x.axis(axis) == 1 ? mergeAxes(x, 2, x.rank()) : unsqueeze(flatten(x, x.rank() - 1), {2});
    const Window window{{1}, {1}, {before, after}, {}, false, true};
    return reshape(add(Pool{Pool::Kind::Sum, {before + 1 + after}, window}, {lines}), {x.sizes()});
}

// This is Gaussian elimination with partial pivoting. Iteration k takes the largest remaining entry of column k as its
// pivot.
Var determinant(Var x) {
    const Var ones = expand(x.scalar(1), {x.sizes(0, x.axis(-2)), x.integers({1, 1})});
    const Vars results = repeat(x.size(-1), {x, ones}, {}, [](Subgraph& body) -> Vars {
        const Var k = body.input(0);
        const Var rows = positions(body.input(1), -2);
        const Var sizes = abs(gather(body.input(1), -1, {toList(k)}));
        const Var best = add(ArgReduce{sizes.axis(-2)}, {select(k <= rows, sizes, -1)});
        const Var order = select(equal(rows, k), best, select(equal(rows, best), k, rows));
        const Var a = gather(body.input(1), 0, elementIndices(expand(order, {body.input(1).sizes()}), -2));
        const Var row = gather(a, -2, {toList(k)});
        const Var pivot = gather(row, -1, {toList(k)});
        const Var multipliers = select(!equal(pivot, 0), gather(a, -1, {toList(k)}) / pivot, 0);
        return {a - multipliers * row, body.input(2) * select(equal(best, k), pivot, -pivot)};
    });
    return squeeze(results[1], {-2, -1});
}

Var softmax(Var x, int64_t axis) { return addFast(Softmax{x.axis(axis)}, {x}); }

Var logSoftmax(Var x, int64_t axis) { return addFast(Softmax{x.axis(axis), true}, {x}); }

Normalized normalize(Var x, const Axes& axes, double epsilon, bool centers) {
    Normalized parts = normalizeInParts(x, axes, epsilon, centers);
    if (!axes.empty()) parts.y = addFast(Norm{sortedAxes(x, axes), epsilon, centers}, {x});
    return parts;
}

Var normalizeGroups(Var x, int64_t groups, double epsilon) {
    return addFast(Norm{axesFrom(x, 1), epsilon, true, groups, 1}, {x});
}

}  // namespace minnow::impl::converter
