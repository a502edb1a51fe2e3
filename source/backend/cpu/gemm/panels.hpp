// The layout of packed GEMM weights. The columns are divided into panels, each as wide as one register tile, so that
// the microkernel reads a panel from start to end. The GEMMs and Winograd share it.

#pragma once

#include "backend/cpu/kernel.hpp"
#include "core/base/integers.hpp"

namespace minnow::impl::cpu {

/// Adjacent columns of a packed matrix. They take `width` values for each k.
struct Panel {
    int64_t group;
    int64_t column;
    int64_t columns;
    int64_t width;   ///< The width is `columns`, rounded up to whole vectors.
    int64_t before;  ///< This is the sum of the widths of all earlier panels.
};

/// Divides each group's columns into panels of nearly equal width, and of at most `maxVectors` vectors.
inline std::vector<Panel> cutIntoPanels(int64_t lanes, int64_t maxVectors, int64_t columnsPerGroup,
                                        int64_t groups = 1) {
    const int64_t vectors = divideUp(columnsPerGroup, lanes);
    const int64_t count = divideUp(vectors, maxVectors);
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

/// Packs float weights into the panels at `to`. The last axis of `weights` is the columns, and the others together are
/// K. `from` is the first weight, so the layout's offset is not used.
inline void packPanels(const Microkernels& microkernels, std::span<const Panel> panels, const Layout& weights,
                       const float* from, float* to) {
    const Sizes strides = evaluate(weights.strides);
    const int64_t rows = weights.shape.end()[-2].number();
    const Sizes taps = Layout{weights.shape, weights.strides}.selected(axesOf(weights.rank() - 2)).offsets();
    for (const Panel& panel : panels) {
        for (int64_t tap = 0; tap < std::ssize(taps); ++tap) {
            const FloatView w{from + taps[tap] + panel.column * strides.back(), strides.end()[-2], strides.back()};
            float* const packed = to + (panel.before * std::ssize(taps) + tap * panel.width) * rows;
            microkernels.copy({{w}, packed, panel.width, rows, panel.columns});
        }
    }
}

}  // namespace minnow::impl::cpu
