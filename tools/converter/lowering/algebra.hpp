// Lowers pooling, Einsum, Softmax and the norms (LayerNorm, RMSNorm, GroupNorm) onto the
// primitives, for every importer. A negative axis counts from the end.

#pragma once

#include "converter/lowering/composite.hpp"
#include "core/composite/norm.hpp"

namespace minnow::impl::converter {

/// Adds a Pool. If the window covers the whole feature map, it adds a Reduce instead.
Var pooled(Pool::Kind kind, Var x, const Sizes& kernel, const Window& window);
/// Sums each element with `before` and `after` neighbouring channels, as LRN does. `axis` is 1 or the last axis.
Var sumNeighbours(Var x, int64_t axis, int64_t before, int64_t after);

/// Evaluates an equation in the syntax of numpy.einsum, such as "bij,bjk->bik".
Var einsum(std::string equation, const Vars& inputs);
/// Returns the determinant of each matrix in the last two axes.
Var determinant(Var x);

Var softmax(Var x, int64_t axis);
Var logSoftmax(Var x, int64_t axis);

/// Computes (x - mean) / sqrt(variance + epsilon) over the axes. Without `centers` the mean counts as 0, which gives
/// RMSNorm. The statistics cost nothing unless they are used.
Normalized normalize(Var x, const Axes& axes, double epsilon, bool centers = true);
/// Computes GroupNorm without its scale and bias: over each group of channels on axis 1, and all later axes.
Var normalizeGroups(Var x, int64_t groups, double epsilon);

}  // namespace minnow::impl::converter
