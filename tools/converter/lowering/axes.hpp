// Lowers the ops that take their axes as an input: Squeeze, Unsqueeze, reductions, Transpose, Reverse and Slice. Such
// axes may be known only at run time. A list of axes is int64, and has a fixed length.

#pragma once

#include "converter/lowering/algebra.hpp"

namespace minnow::impl::converter {

/// Returns the axes with negative ones made non-negative. An axis that is out of range is an error.
inline Var normalAxes(Var axes, int64_t rank) { return gather(axes.integers(axesOf(rank)), 0, {axes}); }
/// Takes `all`, a list with an entry for each axis, and returns it with the entries of `axes` replaced by `values`.
/// Without `axes`, it returns `values`.
inline Var onAxes(Var all, const std::optional<Var>& axes, Var values) {
    return axes ? scatter(all, 0, {*axes}, cast(values, all.type())) : cast(values, all.type());
}

Var dropAxes(Var x, Var axes);
Var insertAxes(Var x, Var axes);
Var reduceAxes(Reduce::Kind kind, Var x, Var axes, bool keepDims);
Var transposeBy(Var x, Var permutation);
Var flipAxes(Var x, Var axes);
/// Applies Python's x[start:end:step] on each of the axes.
Var sliceAxes(Var x, Var starts, Var ends, Var axes, Var steps);

}  // namespace minnow::impl::converter
