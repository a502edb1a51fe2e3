// Index arithmetic for generated accessors. It describes how the integer coordinates that a kernel passes to a load or
// a store map onto a strided tensor. Each op supplies a Mapping, and the Generator turns it into addresses.

#pragma once

#include <functional>
#include <optional>

#include "core/tensor/layout.hpp"

namespace minnow::impl::gpu {

/// The number of elements that a kernel loads or stores at once, as a vector. A texel holds as many.
constexpr int64_t kLanes = 4;

/// The coordinates by which a kernel addresses a tensor. Each entry is one integer coordinate, which runs in row-major
/// order over the axes of that Layout. The last coordinate is a multiple of 4, and an access covers it and the next
/// three. To address single elements, end with a Layout that has no axes: the element is then in the first lane.
using Coordinates = std::vector<Layout>;

/// Returns the coordinates for a tensor with the given layout. The Generator adds the layout's offset itself.
using Mapping = std::function<Coordinates(const Layout&)>;

/// Returns "c0, c1, c2" for a count of 3, with `type` before each name.
std::string coordinateList(size_t count, std::string_view type = "");

/// Returns the coordinates (index, 0), which address single elements by their row-major index.
inline Coordinates asElements(const Layout& layout) { return {layout, {}}; }

/// Returns one coordinate for each axis.
Coordinates eachAxis(const Layout& layout);

/// Returns the coordinates (row, column), where the column is the axis `innermost` and the row runs over all others.
Coordinates rowsAndColumns(const Layout& layout, int64_t innermost);

/// Returns the layout of a MatMul's operand with its batch axes, all but the last two, broadcast to those of the
/// result.
Layout spreadOverBatches(const Layout& operand, const Shape& result);

/// Returns whether every access covers exactly one aligned vector of `lanes` elements in the storage.
bool isWholeVectors(const Coordinates& coordinates, const Dim& offset, int64_t lanes = kLanes);

/// Splits an address, counted in vectors, into the coordinates of a texel's column and those of its row, which saves
/// the kernel a division. Returns nothing if a column might spill into the next row of an image `width` texels wide.
std::optional<std::pair<Coordinates, Coordinates>> splitAt(const Coordinates& coordinates, const Dim& offset,
                                                           const Dim& width);

}  // namespace minnow::impl::gpu
