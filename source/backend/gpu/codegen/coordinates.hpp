#pragma once

#include <functional>
#include <optional>

#include "core/tensor/layout.hpp"

namespace minnow::impl::gpu {

/// Kernels move this many elements at once. It is also the size of a texel.
constexpr int64_t kLanes = 4;

/// How a kernel names the elements of a tensor: one integer for each entry, which counts in row-major order through
/// that layout's axes. The last coordinate is a multiple of 4, and an access covers it and the next three. So if the
/// last has no axes, the first lane is any one element.
using Coordinates = std::vector<Layout>;

/// Gives a tensor's coordinates from its layout. The layout's offset is added for it.
using Mapping = std::function<Coordinates(const Layout&)>;

/// "c0, c1, c2", each with `type` before it.
std::string coordinateList(size_t count, std::string_view type = "");

/// Each axis is a coordinate.
Coordinates eachAxis(const Layout& layout);

/// (row, column): `column` is the axis `innermost`, and `row` runs over the others.
Coordinates rowsAndColumns(const Layout& layout, int64_t innermost);

/// A factor of a MatMul, with the axes before its last two broadcast to those of the result.
Layout spreadOverBatches(const Layout& factor, const Shape& result);

/// Whether each access is one whole, aligned vector of the storage.
bool isWholeVectors(const Coordinates& coordinates, const Dim& offset, int64_t lanes = kLanes);

/// Splits an offset in vectors into a texel's column and row, if no column can spill over into the next row.
std::optional<std::pair<Coordinates, Coordinates>> splitAt(const Coordinates& coordinates, const Dim& offset,
                                                           const Dim& width);

}  // namespace minnow::impl::gpu
