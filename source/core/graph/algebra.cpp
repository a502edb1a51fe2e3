#include "core/graph/algebra.hpp"

namespace minnow::impl::composite {

Var reduce(Reduce::Kind kind, Var x, const Axes& axes, bool keepDims) {
    return axes.empty() ? x : add(Reduce{kind, sortedAxes(x, axes), keepDims}, {x});
}

Axes axesFrom(Var x, int64_t first) { return axesOf(x.rank(), axesOf(x.axis(first))); }

Var matmul(Var a, Var b) {
    if (a.rank() == 1) return squeeze(matmul(unsqueeze(a, {0}), b), {b.rank() == 1 ? -1 : -2});
    if (b.rank() == 1) return squeeze(matmul(a, unsqueeze(b, {1})), {-1});
    return add(MatMul{}, {a, b});
}

}  // namespace minnow::impl::composite
