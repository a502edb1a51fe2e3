// Data movement on Vars: Reshape, Transpose, Concat, Slice, Split, Pad, Gather and Scatter. Passes, decompositions and
// lowerings build on these. A negative axis counts from the end. A size is an int64 scalar or list of one element.

#pragma once

#include "core/graph/var.hpp"

namespace minnow::impl::composite {

Var concat(const Vars& parts, int64_t axis = 0);
Var stack(const Vars& parts, int64_t axis);
/// Reshapes x to the concatenation of the int64 lists in `shape`. A 0 means the size 0, and does not copy an input
/// size.
Var reshape(Var x, const Vars& shape);
Var expand(Var x, const Vars& shape);
Var transpose(Var x, Axes permutation);
Var moveAxis(Var x, int64_t from, int64_t to);
Var squeeze(Var x, Axes axes);

Var unsqueeze(Var x, Axes axes);
/// Splits `axis` into axes of these sizes. One of them may be -1, for the remainder.
Var splitAxis(Var x, int64_t axis, const Sizes& sizes);
/// Merges the axes [first, end) into one.
Var mergeAxes(Var x, int64_t first, int64_t end);
/// Reshapes x to a matrix, whose rows are the axes before `axis` and whose columns are the others.
Var flatten(Var x, int64_t axis);
inline Var toList(Var x) { return mergeAxes(x, 0, x.rank()); }
inline Var toScalar(Var x) { return reshape(x, {}); }
/// Reshapes a list so that it broadcasts along `axis` of a tensor of this rank.
Var alongAxis(Var values, int64_t axis, int64_t rank);

/// As the end of a slice, this means the end of the axis.
constexpr int64_t kEnd = INT64_MAX;
Var slice(Var x, int64_t axis, Var start, Var end, int64_t step = 1);
Var slice(Var x, int64_t axis, int64_t start, int64_t end, int64_t step = 1);
inline Var flip(Var x, int64_t axis) { return slice(x, axis, -1, -kEnd, -1); }
/// Returns the slice at `index`, without its axis.
Var pick(Var x, int64_t axis, int64_t index);
/// Returns element `index` of a list, as a list of one element.
inline Var at(Var list, int64_t index) { return slice(list, 0, index, index + 1); }
/// Splits an axis into `count` parts of equal size, of which the last may be shorter.
Vars chunks(Var x, int64_t axis, int64_t count);
/// Splits an axis into parts whose sizes are in the list `sizes`.
Vars split(Var x, int64_t axis, Var sizes);
/// Works like split(), but one size may be -1, for the remainder.
Vars splitWithRest(Var x, int64_t axis, Var sizes);

/// Pads x. `pads` holds the amounts before each axis, then the amounts after each. A negative amount crops.
Var pad(Var x, Var pads, Var fill, Pad::Mode mode = Pad::Mode::Fill);
/// Crops or pads the end of an axis so that it has `size` elements.
Var fitAxis(Var x, int64_t axis, Var size, double fill = 0);

/// Returns the product of an int64 list, as a list of one element.
Var productOf(Var sizes);
/// Returns the list 0, 1, ..., count - 1.
Var iota(Var count);
/// Returns each element's index along `axis`, shaped to broadcast against x.
Var positions(Var x, int64_t axis);
Var gather(Var x, int64_t axis, const Vars& indices);
Var scatter(Var x, int64_t axis, const Vars& indices, Var updates, Function combine = Function::Identity);
/// Returns an index tensor for every axis, as GatherElements and ScatterElements need: `indices` for `axis`, and each
/// element's own position for the others.
Vars elementIndices(Var indices, int64_t axis);

/// Returns the axes non-negative and in ascending order, and fails if one repeats. They refer to x with `extra` axes
/// added.
Axes sortedAxes(Var x, Axes axes, int64_t extra = 0);

}  // namespace minnow::impl::composite
