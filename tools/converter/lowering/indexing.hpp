#pragma once

#include "converter/lowering/shapes.hpp"

// The ways of counting and indexing that the formats share.

namespace minnow::impl::converter {

/// Python's range(), of scalars or lists of one.
Var range(Var start, Var end, Var step);
/// Whether each position on a new axis of this `depth` is the one that the index names.
Var oneHot(Var indices, Var depth, int64_t axis);

/// y[.., j, ..] = x[.., indices[.., j, ..], ..].
Var gatherElements(Var x, Var indices, int64_t axis);
/// The last axis of `tuples` holds an index for each axis of x after the first `batchAxes`. Gives one for all of those.
Vars tupleIndices(Var tuples, int64_t batchAxes = 0);
/// The values, then their indices.
Vars topK(Var x, Var k, int64_t axis, bool largest = true);
/// Without the axis.
Var argReduce(Var x, int64_t axis, bool largest);
Var cumulativeSum(Var x, int64_t axis, bool exclusive, bool backwards);
/// Turns round the start of each sequence.
Var reverseSequences(Var x, Var lengths, int64_t timeAxis, int64_t batchAxis);
/// Each slice along the axis, without it.
Vars unstack(Var x, int64_t axis, int64_t count);

/// Bit i of each is for entry i of a strided slice.
struct SliceMasks {
    int32_t noStart;
    int32_t noEnd;
    int32_t ellipsis;
    int32_t newAxis;
    int32_t index;  ///< The start is one position, and the axis goes.
};
/// NumPy's x[a:b:c, ..., None, d], as TensorFlow writes it.
Var stridedSlice(Var x, Var starts, Var ends, const Sizes& steps, const SliceMasks& masks);
/// A size of -1 reaches to the end.
Var sliceBySize(Var x, Var starts, Var sizes);

}  // namespace minnow::impl::converter
