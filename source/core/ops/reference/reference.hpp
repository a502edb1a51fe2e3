// The reference kernels: the plainest implementation of each primitive, for every type, in double or int64. They define
// what is right. They fold constants, do shape arithmetic, judge the fast kernels in tests, and run what no backend
// takes.

#pragma once

#include "core/ops/ops.hpp"
#include "core/tensor/tensor.hpp"

namespace minnow::impl::reference {

using Inputs = std::span<const Tensor* const>;

/// Runs any op that needs no Plan. Unless the op isShapedByRunning(), `y` must already have the result's type, sizes
/// and memory.
void run(const Op& op, Inputs inputs, Tensor& y);

/// Checks the op against its inputs, and runs it into a new tensor.
Tensor compute(const Op& op, Inputs inputs);

/// Returns the identity of a reduction, as a scalar of this type.
Tensor startOf(Reduce::Kind kind, DataType type);

}  // namespace minnow::impl::reference
