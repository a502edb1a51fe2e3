// Lowers the indexing ops that the source formats share: Range, OneHot, GatherElements, GatherND's indices, TopK,
// ArgMax, CumSum, Unique, ReverseSequence and StridedSlice.

#pragma once

#include "converter/lowering/composite.hpp"

namespace minnow::impl::converter {

/// Works like Python's range(). Each argument is a scalar or a list of one element.
Var range(Var start, Var end, Var step);
/// Inserts an axis of size `depth`, and returns true where the position on that axis equals the index.
Var oneHot(Var indices, Var depth, int64_t axis);

/// Computes y[.., j, ..] = x[.., indices[.., j, ..], ..].
Var gatherElements(Var x, Var indices, int64_t axis);
/// Converts the index tuples of GatherND or ScatterND to one index tensor for each axis, as gather() takes them. The
/// last axis of `tuples` indexes the axes after the first `batchAxes`. The result includes indices for the batch axes.
Vars tupleIndices(Var tuples, int64_t batchAxes = 0);
/// Returns the k largest or smallest values along `axis`, then their indices.
Vars topK(Var x, Var k, int64_t axis, bool largest = true);
/// Returns ArgMax if `largest`, else ArgMin. The axis is dropped from the result.
Var argReduce(Var x, int64_t axis, bool largest);
Var cumulativeSum(Var x, int64_t axis, bool exclusive, bool backwards);
/// Reverses the first lengths[b] steps of each sequence b.
Var reverseSequences(Var x, Var lengths, int64_t timeAxis, int64_t batchAxis);
/// Returns the first `count` slices along `axis`, each without that axis.
Vars unstack(Var x, int64_t axis, int64_t count);

struct Distinct {
    Var first;    ///< For each distinct slice, this holds the index at which it first occurs.
    Var inverse;  ///< For each slice of the input, this holds the index of its entry in `first`.
};

/// Finds the distinct slices along `axis`. They ascend if `sorted`, and else keep the order of their first occurrence.
Distinct distinctSlices(Var x, int64_t axis, bool sorted);

/// These are TensorFlow's masks for StridedSlice. Bit i of each applies to entry i of the slice.
struct SliceMasks {
    int32_t noStart;
    int32_t noEnd;
    int32_t ellipsis;
    int32_t newAxis;
    int32_t index;  ///< This is shrink_axis_mask: the start selects one position, and the axis is dropped.
};
/// Computes NumPy's x[a:b:c, ..., None, d] from TensorFlow's encoding of it.
Var stridedSlice(Var x, Var starts, Var ends, const Sizes& steps, const SliceMasks& masks);
/// Slices each axis from its start, by its size. A size of -1 reaches to the end.
Var sliceBySize(Var x, Var starts, Var sizes);

}  // namespace minnow::impl::converter
