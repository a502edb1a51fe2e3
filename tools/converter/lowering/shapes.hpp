#pragma once

#include "converter/lowering/composite.hpp"

namespace minnow::impl::converter {

// Moving and picking elements, in terms of the primitives. An axis may count from the end. A size is an int64 list of
// one, or a scalar.

Var concat(const Vars& parts, int64_t axis = 0);
Var stack(const Vars& parts, int64_t axis);
/// `shape` is the concatenation of these int64 lists. A 0 in it is a 0.
Var reshape(Var x, const Vars& shape);
Var expand(Var x, const Vars& shape);
Var transpose(Var x, Axes permutation);
Var moveAxis(Var x, int64_t from, int64_t to);
Var squeeze(Var x, Axes axes);
/// Without its axes of size 1. The rank must be known, so a dynamic axis stays, and a run in which it is 1 is refused.
Var squeezeOnes(Var x);
Var unsqueeze(Var x, Axes axes);
/// With `axis` cut into axes of these sizes, of which one may be -1 for what is left.
Var splitAxis(Var x, int64_t axis, const Sizes& sizes);
/// With the axes [first, end) as one.
Var mergeAxes(Var x, int64_t first, int64_t end);
/// [the axes before `axis`, the others].
Var flatten(Var x, int64_t axis);
inline Var toList(Var x) { return mergeAxes(x, 0, x.rank()); }
inline Var toScalar(Var x) { return reshape(x, {}); }
/// A list with one value a position, shaped to broadcast along `axis` of a tensor of this rank.
Var alongAxis(Var values, int64_t axis, int64_t rank);

/// "To the end", for a slice.
constexpr int64_t kEnd = INT64_MAX;
Var slice(Var x, int64_t axis, Var start, Var end, int64_t step = 1);
Var slice(Var x, int64_t axis, int64_t start, int64_t end, int64_t step = 1);
inline Var flip(Var x, int64_t axis) { return slice(x, axis, -1, -kEnd, -1); }
/// One slice, without its axis.
Var pick(Var x, int64_t axis, int64_t index);
/// Element `index` of a list, as a list of one.
inline Var at(Var list, int64_t index) { return slice(list, 0, index, index + 1); }
/// Into `count` parts of one size, but for a shorter last one.
Vars chunks(Var x, int64_t axis, int64_t count);
/// Into parts with the sizes in a list.
Vars split(Var x, int64_t axis, Var sizes);
/// The same, where one size may be -1 for what is left.
Vars splitWithRest(Var x, int64_t axis, Var sizes);

/// `pads` has what to add before each axis, then after each. A negative amount crops.
Var pad(Var x, Var pads, Var fill, Pad::Mode mode = Pad::Mode::Fill);
/// Crops the end of an axis, or fills it up, to `size`.
Var fitAxis(Var x, int64_t axis, Var size, double fill = 0);

/// The product of an int64 list, as a list of one.
Var productOf(Var sizes);
/// 0, 1, ..., count - 1.
Var iota(Var count);
/// Each element's index along `axis`, shaped to broadcast against x.
Var positions(Var x, int64_t axis);
Var gather(Var x, int64_t axis, const Vars& indices);
Var scatter(Var x, int64_t axis, const Vars& indices, Var updates, Function combine = Function::Identity);
/// An index for every axis: `indices` on `axis`, and its own positions on the others.
Vars elementIndices(Var indices, int64_t axis);

/// In ascending order, and none negative. `extra` axes are about to be added to x.
Axes sortedAxes(Var x, Axes axes, int64_t extra = 0);

}  // namespace minnow::impl::converter
