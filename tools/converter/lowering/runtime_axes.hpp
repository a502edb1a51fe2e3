#pragma once

#include "converter/lowering/algebra.hpp"

// Ops whose axes or permutation are an input, which may be known only in the run. A constant one gives the plain op.
// An axis may count from the end, and one out of range is an error of the run.

namespace minnow::impl::converter {

Var transposeBy(Var x, Var permutation);
/// Reverses each of the `axes`.
Var flipAxes(Var x, Var axes);
/// A constant list may name an axis twice, and any list may if `keepDims` is set.
Var reduceOver(Reduce::Kind kind, Var x, Var axes, bool keepDims);

}  // namespace minnow::impl::converter
