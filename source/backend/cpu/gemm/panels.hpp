#pragma once

#include "backend/cpu/kernel.hpp"
#include "core/base/integers.hpp"

namespace minnow::impl::cpu {

/// Some columns of a packed matrix, which take `width` floats for each k.
struct Panel {
    int64_t group;
    int64_t column;
    int64_t columns;
    int64_t width;   ///< `columns`, rounded up to whole vectors.
    int64_t before;  ///< The widths of the panels before it.
};

/// Cuts each group's columns into panels of nearly equal width.
inline std::vector<Panel> cutIntoPanels(int64_t lanes, int64_t mostVectors, int64_t columnsPerGroup,
                                        int64_t groups = 1) {
    const int64_t vectors = divideUp(columnsPerGroup, lanes);
    const int64_t count = divideUp(vectors, mostVectors);
    std::vector<Panel> panels;
    for (int64_t group = 0; group < groups; ++group) {
        for (int64_t i = 0; i < count; ++i) {
            const int64_t first = partStart(vectors, count, i) * lanes;
            const int64_t end = partStart(vectors, count, i + 1) * lanes;
            panels.push_back({group, group * columnsPerGroup + first, std::min(end, columnsPerGroup) - first,
                              end - first, group * vectors * lanes + first});
        }
    }
    return panels;
}

}  // namespace minnow::impl::cpu
