// What the kernels of Reduce and ArgReduce share on every backend: the combining function and identity of each kind of
// reduction, and the names that profiles show.

#pragma once

#include <limits>

#include "core/ops/ops.hpp"

namespace minnow::impl {

/// Defines a kind of Reduce: it folds its elements into `start` with `combine`. A mean then divides by their count.
struct Reduction {
    std::string_view name;
    Function combine;
    float start;
};

constexpr Reduction reductionOf(Reduce::Kind kind) {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    constexpr Reduction kReductions[] = {
        {"sum", Function::Add, 0},          {"mean", Function::Add, 0},
        {"max", Function::Max, -kInfinity}, {"min", Function::Min, kInfinity},
        {"product", Function::Mul, 1},      {"log_sum_exp", Function::LogAddExp, -kInfinity},
    };
    return kReductions[static_cast<int>(kind)];
}

/// Returns the view of x over the axes that a Reduce keeps. It has the shape of the result.
inline Layout keptAxes(const Reduce& op, const Layout& x) {
    Layout kept = x;
    for (const int64_t axis : op.axes) kept.shape[axis] = 1;
    return op.keepDims ? kept : kept.selected(axesOf(x.rank(), op.axes));
}

/// Returns the op's part of a kernel's name.
inline const char* familyOf(const ArgReduce& op) { return op.largest ? "argmax" : "argmin"; }

}  // namespace minnow::impl
