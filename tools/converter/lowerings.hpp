#pragma once

#include "converter/var.hpp"

// Common ops in terms of the primitives, for every importer. An axis here may count from the end.

namespace minnow::impl::converter {

Var concat(const Vars& parts, int64_t axis = 0);
/// `shape` is the concatenation of these int64 lists. A 0 in it is a 0.
Var reshape(Var x, const Vars& shape);
Var transpose(Var x, Axes permutation);
Var slice(Var x, int64_t axis, Var start, Var end);
Var squeeze(Var x, Axes axes);
Var unsqueeze(Var x, Axes axes);
/// The product of an int64 list, as a list of one.
Var productOf(Var sizes);
/// [the axes before `axis`, the others].
Var flatten(Var x, int64_t axis);
/// A list with one value a channel, shaped to broadcast along `axis` of a tensor of this rank.
Var alongAxis(Var values, int64_t axis, int64_t rank);

Var reduce(Reduce::Kind kind, Var x, Axes axes, bool keepDims = true);
/// NumPy's: either side may be a vector.
Var matmul(Var a, Var b);
Var softmax(Var x, int64_t axis);
Var logSoftmax(Var x, int64_t axis);

}  // namespace minnow::impl::converter
