#pragma once

#include "core/graph/graph.hpp"

// What it takes to tell whether two ways of running a model agree.

namespace minnow::impl {

/// Gives the tensor values that depend only on `seed`: floats from -1 to 1, and integers of 0 or 1.
void fillSeeded(Tensor& tensor, uint32_t seed);

/// The largest difference, as a share of the largest finite value expected. It is infinite if the types or shapes
/// differ, or an integer, an infinity or a NaN does.
double errorOf(const Tensor& actual, const Tensor& expected);

/// The error by which a backend's output may be off. Where activations are rounded to integers, a sum near a tie lands
/// on either step, and after some layers two right results are as far apart as either is from the float model's.
double toleranceFor(const Graph& graph, bool isLowPrecision);

}  // namespace minnow::impl
