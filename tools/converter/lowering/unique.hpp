// Lowers Unique, for every importer. It finds the distinct slices of a tensor with the RankRows primitive.

#pragma once

#include "converter/lowering/shapes.hpp"

namespace minnow::impl::converter {

struct Distinct {
    Var first;    ///< For each distinct slice, this holds the index at which it first occurs.
    Var inverse;  ///< For each slice of the input, this holds the index of its entry in `first`.
};

/// Finds the distinct slices along `axis`. They ascend if `sorted`, and else keep the order of their first occurrence.
Distinct distinctSlices(Var x, int64_t axis, bool sorted);

}  // namespace minnow::impl::converter
