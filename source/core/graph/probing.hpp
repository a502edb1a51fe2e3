#pragma once

#include "core/graph/tensor.hpp"

// What it takes to tell whether two ways of running a model agree.

namespace minnow::impl {

/// Gives the tensor values that depend only on `seed`: floats from -1 to 1, and integers of 0 or 1.
void fillSeeded(Tensor& tensor, uint32_t seed);

/// The largest difference, as a share of the largest finite value expected. It is infinite if the types or shapes
/// differ, or an integer, an infinity or a NaN does.
double errorOf(const Tensor& actual, const Tensor& expected);

/// The error by which a backend's output may be off.
constexpr double toleranceFor(bool isLowPrecision) { return isLowPrecision ? 2e-2 : 1e-3; }

}  // namespace minnow::impl
