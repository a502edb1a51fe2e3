#include "backend/gpu/codegen/coordinates.hpp"

#include <algorithm>

#include "core/base/text.hpp"

namespace minnow::impl::gpu {

std::string coordinateList(size_t count, std::string_view type) {
    return joined(axesOf(count), ", ", [&](int64_t i) { return formatted("{}c{}", type, i); });
}

Coordinates eachAxis(const Layout& layout) {
    Coordinates coordinates;
    for (const int64_t axis : axesOf(layout.rank())) coordinates.push_back(layout.selected({axis}));
    return coordinates;
}

Coordinates rowsAndColumns(const Layout& layout, int64_t innermost) {
    return {layout.selected(axesOf(layout.rank(), {innermost})),
            innermost < 0 ? Layout{} : layout.selected({innermost})};
}

Layout spreadOverBatches(const Layout& operand, const Shape& result) {
    Shape full(result.begin(), result.end() - 2);
    full.insert(full.end(), operand.shape.end() - 2, operand.shape.end());
    return operand.broadcast(full);
}

bool isWholeVectors(const Coordinates& coordinates, const Dim& offset, int64_t lanes) {
    std::vector<Dim> multiples{offset};
    for (const Layout& coordinate : coordinates) {
        multiples.insert(multiples.end(), coordinate.strides.begin(), coordinate.strides.end());
    }
    if (const Layout& last = coordinates.back(); last.rank() > 0) {
        if (last.strides.back() != 1) return false;
        multiples.back() = last.rank() > 1 ? last.shape.back() : 0;
    }
    return std::ranges::all_of(multiples, [&](const Dim& value) { return value.isMultipleOf(lanes); });
}

std::optional<std::pair<Coordinates, Coordinates>> splitAt(const Coordinates& coordinates, const Dim& offset,
                                                           const Dim& width) {
    if (!width.isNumber() || !offset.isNumber() || offset.number() < 0) return std::nullopt;
    Coordinates across = coordinates;
    Coordinates down = coordinates;
    Dim reach = offset.number() % width.number();
    for (size_t i = 0; i < coordinates.size(); ++i) {
        for (size_t axis = 0; axis < coordinates[i].rank(); ++axis) {
            const Dim& stride = coordinates[i].strides[axis];
            if (!stride.isNonNegative()) return std::nullopt;
            const bool wholeRows = stride.isMultipleOf(width.number());
            across[i].strides[axis] = wholeRows ? 0 : stride;
            down[i].strides[axis] = wholeRows ? stride / width : 0;
            reach = reach + across[i].strides[axis] * (coordinates[i].shape[axis] - 1);
        }
    }
    if (!reach.isNumber() || reach.number() >= width.number()) return std::nullopt;
    return std::pair(across, down);
}

}  // namespace minnow::impl::gpu
