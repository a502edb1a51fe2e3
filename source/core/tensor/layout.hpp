// Strided layouts with symbolic sizes. Transpose, Slice, Expand and most Reshapes only derive a new Layout over the
// same memory, so they are views and need no kernel.

#pragma once

#include "core/tensor/dim.hpp"

namespace minnow::impl {

using Axes = std::vector<int64_t>;

/// Returns 0, 1, ..., rank - 1, without the axes in `except`.
Axes axesOf(size_t rank, const Axes& except = {});

/// Maps a tensor's indices to memory: element [i, j, ...] is at offset + i * strides[0] + j * strides[1] + ...
struct Layout {
    Shape shape;
    std::vector<Dim> strides;
    Dim offset = 0;

    static Layout dense(const Shape& shape);
    /// Returns a layout whose axes lie in `order`, outermost first. The innermost is padded to a multiple of `lanes`.
    static Layout packed(const Shape& shape, const Axes& order, int64_t lanes = 1);

    size_t rank() const { return shape.size(); }
    /// Returns whether neighbours along `axis` are neighbours in memory.
    bool isContiguousAlong(int64_t axis) const { return shape[axis] == 1 || strides[axis] == 1; }
    bool isDense() const;
    /// Returns whether the shape, the strides and the offset are all numbers.
    bool isStatic() const { return impl::isStatic(shape) && impl::isStatic(strides) && offset.isNumber(); }

    /// Returns the view whose axis i is this layout's axis `axes[i]`. An axis that is left out stays at index 0.
    Layout selected(const Axes& axes) const;
    Layout sliced(int64_t axis, const Dim& start, const Dim& count, int64_t step = 1) const;
    /// Returns the view that is broadcast to the shape `to`, by NumPy's rule.
    Layout broadcast(const Shape& to) const;
    /// Returns the view with a new axis of size 1 before `axis`.
    Layout withAxis(int64_t axis) const;
    /// Returns a view of the shape `to`, in which other axes replace the `count` axes from `first` on. The new axes get
    /// strides of 0.
    Layout withAxesReplaced(int64_t first, int64_t count, const Shape& to) const;
    /// Returns the view in which `axis` is split into the two axes [outer, inner].
    Layout split(int64_t axis, const Dim& outer, const Dim& inner) const;
    /// Returns a view of the same elements in the same row-major order, with as few axes as possible.
    Layout merged() const;
    /// Returns a view of the same elements in the shape `to`, or nothing if the reshape needs a copy.
    std::optional<Layout> reshaped(const Shape& to) const;

    /// Returns the offset of every element, in row-major order. Requires isStatic().
    Sizes offsets() const;
};

}  // namespace minnow::impl
