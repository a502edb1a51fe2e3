#pragma once

#include <span>

#include "core/ops/ops.hpp"
#include "core/tensor/tensor.hpp"

/// The plainest kernel for every primitive and type, in double or int64. They define what is right: they fold
/// constants, do shape arithmetic, judge the fast kernels in tests, and run what no backend takes.
namespace minnow::impl::reference {

using Inputs = std::span<const Tensor* const>;

/// Runs any op that needs no Plan. `y` has the result's type and sizes, and memory, unless the op isShapedByRunning().
void run(const Op& op, Inputs inputs, Tensor& y);

/// Checks the op against its inputs, and runs it into a new tensor.
Tensor compute(const Op& op, Inputs inputs);

/// The scalar that a reduction of this type folds its elements into.
Tensor startOf(Reduce::Kind kind, DataType type);

}  // namespace minnow::impl::reference
