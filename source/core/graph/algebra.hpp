// Reductions and MatMul on Vars, for passes, decompositions and lowerings. A negative axis counts from the end.

#pragma once

#include "core/graph/shapes.hpp"

namespace minnow::impl::composite {

Var reduce(Reduce::Kind kind, Var x, const Axes& axes, bool keepDims = true);
inline Var sum(Var x, const Axes& axes, bool keepDims = true) { return reduce(Reduce::Kind::Sum, x, axes, keepDims); }
inline Var mean(Var x, const Axes& axes, bool keepDims = true) { return reduce(Reduce::Kind::Mean, x, axes, keepDims); }
inline Var largest(Var x, const Axes& axes, bool keepDims = true) {
    return reduce(Reduce::Kind::Max, x, axes, keepDims);
}
inline Var least(Var x, const Axes& axes, bool keepDims = true) { return reduce(Reduce::Kind::Min, x, axes, keepDims); }
/// Returns the axes of x from `first` to the last.
Axes axesFrom(Var x, int64_t first);

/// Multiplies as numpy.matmul does, so either operand may be a vector.
Var matmul(Var a, Var b);

}  // namespace minnow::impl::composite
