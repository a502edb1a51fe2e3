#pragma once

#include <optional>

#include "core/tensor/dim.hpp"

namespace minnow::impl {

using Axes = std::vector<int64_t>;

/// 0, 1, ..., rank - 1, without those in `except`.
Axes axesOf(size_t rank, const Axes& except = {});

/// Where the elements of a tensor lie: element [i, j, ...] is at offset + i * strides[0] + j * strides[1] + ...
struct Layout {
    Shape shape;
    std::vector<Dim> strides;
    Dim offset = 0;

    static Layout dense(const Shape& shape);
    /// The axes lie in `order`, outermost first. The innermost is padded to a multiple of `lanes`.
    static Layout packed(const Shape& shape, const Axes& order, int64_t lanes = 1);

    size_t rank() const { return shape.size(); }
    /// Whether neighbours along `axis` are neighbours in memory.
    bool isContiguousAlong(int64_t axis) const { return shape[axis] == 1 || strides[axis] == 1; }
    bool isDense() const;
    /// Whether it holds only numbers.
    bool isStatic() const { return impl::isStatic(shape) && impl::isStatic(strides) && offset.isNumber(); }

    /// Axis i of the result is our axis `axes[i]`. An axis that is left out stays at index 0.
    Layout selected(const Axes& axes) const;
    Layout sliced(int64_t axis, const Dim& start, const Dim& count, int64_t step = 1) const;
    /// By NumPy's rule.
    Layout broadcast(const Shape& to) const;
    /// With an axis of size 1 before `axis`.
    Layout withAxis(int64_t axis) const;
    /// Seen in the shape `to`, which has other axes in the place of `count` from `first` on. Those get strides of 0.
    Layout withAxesReplaced(int64_t first, int64_t count, const Shape& to) const;
    /// With `axis` cut into the two axes [outer, inner].
    Layout split(int64_t axis, const Dim& outer, const Dim& inner) const;
    /// The same elements in the same row-major order, in the fewest axes.
    Layout merged() const;
    /// The same elements in the same row-major order, if strides can say so.
    std::optional<Layout> reshaped(const Shape& to) const;

    /// The place of every element, in row-major order. Requires isStatic().
    Sizes offsets() const;
};

}  // namespace minnow::impl
