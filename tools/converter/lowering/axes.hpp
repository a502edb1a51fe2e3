#pragma once

#include "converter/lowering/algebra.hpp"

// Ops whose axes are an input, and so may be known only in the run. A list of axes is int64, and has a fixed length.

namespace minnow::impl::converter {

/// A list of axes that may be known only in the run, counted from 0. One out of range is an error.
inline Var normalAxes(Var axes, int64_t rank) { return gather(axes.integers(axesOf(rank)), 0, {axes}); }
/// `all`, a list with an entry for each axis, with `values` in the place of those of `axes`.
inline Var onAxes(Var all, const std::optional<Var>& axes, Var values) {
    return axes ? scatter(all, 0, {*axes}, cast(values, all.type())) : cast(values, all.type());
}

Var dropAxes(Var x, Var axes);
Var insertAxes(Var x, Var axes);
Var reduceAxes(Reduce::Kind kind, Var x, Var axes, bool keepDims);
Var transposeBy(Var x, Var permutation);
Var flipAxes(Var x, Var axes);
/// Python's x[start:end:step] on each of the axes.
Var sliceAxes(Var x, Var starts, Var ends, Var axes, Var steps);

}  // namespace minnow::impl::converter
