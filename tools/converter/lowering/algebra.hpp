#pragma once

#include "converter/lowering/shapes.hpp"

namespace minnow::impl::converter {

// Reductions and products, in terms of the primitives. An axis may count from the end.

Var reduce(Reduce::Kind kind, Var x, Axes axes, bool keepDims = true);
inline Var sum(Var x, Axes axes, bool keepDims = true) {
    return reduce(Reduce::Kind::Sum, x, std::move(axes), keepDims);
}
inline Var mean(Var x, Axes axes, bool keepDims = true) {
    return reduce(Reduce::Kind::Mean, x, std::move(axes), keepDims);
}
inline Var largest(Var x, Axes axes, bool keepDims = true) {
    return reduce(Reduce::Kind::Max, x, std::move(axes), keepDims);
}
inline Var least(Var x, Axes axes, bool keepDims = true) {
    return reduce(Reduce::Kind::Min, x, std::move(axes), keepDims);
}
/// The axes from `first` on.
Axes axesFrom(Var x, int64_t first);

/// A window that is as large as the picture makes it a reduction.
Var pooled(Pool::Kind kind, Var x, const Sizes& kernel, const Window& window);
/// Of each element and so many on either side, along the channels: axis 1, or the last.
Var sumNeighbours(Var x, int64_t axis, int64_t before, int64_t after);

/// NumPy's: either side may be a vector.
Var matmul(Var a, Var b);
/// NumPy's, such as "bij,bjk->bik".
Var einsum(std::string equation, const Vars& inputs);
/// Of each matrix in the last two axes.
Var determinant(Var x);

Var softmax(Var x, int64_t axis);
Var logSoftmax(Var x, int64_t axis);

struct Normalized {
    Var y;
    Var mean;
    Var inverseDeviation;
};
/// (x - mean) / sqrt(variance + epsilon) over the axes. Without `centers` the mean counts as 0, which is an RMS norm.
Normalized normalize(Var x, const Axes& axes, double epsilon, bool centers = true);
/// Over the channels of each group, on axis 1, and all later axes.
Var normalizeGroups(Var x, int64_t groups, double epsilon);

}  // namespace minnow::impl::converter
