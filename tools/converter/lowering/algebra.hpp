// Lowers reductions, pooling, MatMul, Einsum, Softmax and the norms (LayerNorm, RMSNorm, GroupNorm) onto the
// primitives, for every importer. A negative axis counts from the end.

#pragma once

#include "converter/lowering/shapes.hpp"

namespace minnow::impl::converter {

Var reduce(Reduce::Kind kind, Var x, const Axes& axes, bool keepDims = true);
inline Var sum(Var x, const Axes& axes, bool keepDims = true) { return reduce(Reduce::Kind::Sum, x, axes, keepDims); }
inline Var mean(Var x, const Axes& axes, bool keepDims = true) { return reduce(Reduce::Kind::Mean, x, axes, keepDims); }
inline Var largest(Var x, const Axes& axes, bool keepDims = true) {
    return reduce(Reduce::Kind::Max, x, axes, keepDims);
}
inline Var least(Var x, const Axes& axes, bool keepDims = true) { return reduce(Reduce::Kind::Min, x, axes, keepDims); }
/// Returns the axes of x from `first` to the last.
Axes axesFrom(Var x, int64_t first);

/// Adds a Pool. If the window covers the whole feature map, it adds a Reduce instead.
Var pooled(Pool::Kind kind, Var x, const Sizes& kernel, const Window& window);
/// Sums each element with `before` and `after` neighbouring channels, as LRN does. `axis` is 1 or the last axis.
Var sumNeighbours(Var x, int64_t axis, int64_t before, int64_t after);

/// Multiplies as numpy.matmul does, so either operand may be a vector.
Var matmul(Var a, Var b);
/// Evaluates an equation in the syntax of numpy.einsum, such as "bij,bjk->bik".
Var einsum(std::string equation, const Vars& inputs);
/// Returns the determinant of each matrix in the last two axes.
Var determinant(Var x);

Var softmax(Var x, int64_t axis);
Var logSoftmax(Var x, int64_t axis);

struct Normalized {
    Var y;
    Var mean;
    Var inverseDeviation;
};
/// Computes (x - mean) / sqrt(variance + epsilon) over the axes. Without `centers` the mean counts as 0, which gives
/// RMSNorm.
Normalized normalize(Var x, const Axes& axes, double epsilon, bool centers = true);
/// Computes GroupNorm without its scale and bias: over each group of channels on axis 1, and all later axes.
Var normalizeGroups(Var x, int64_t groups, double epsilon);

}  // namespace minnow::impl::converter
