// The layout of packed GEMM weights. The columns are divided into panels, each as wide as one register tile, so that
// the microkernel reads a panel from start to end. The GEMMs and the kernels for Conv share it.

#pragma once

#include "backend/cpu/kernel.hpp"
#include "core/base/integers.hpp"
#include "core/tensor/strided_loop.hpp"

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

/// Returns the sum of the panels' widths.
inline int64_t widthOf(std::span<const Panel> panels) {
    return panels.empty() ? 0 : panels.back().before + panels.back().width;
}

/// Copies float weights with any strides into panels, in the order in which the weights lie in memory.
class PanelPacker {
public:
    PanelPacker() = default;
    /// The last axis of `weights` is the columns, and the others together are K.
    explicit PanelPacker(const Layout& weights, const Bindings& bindings = {});

    /// Fills the panel that starts at `to`. `from` is the first weight, so the layout's offset is not used.
    void pack(const Microkernels& microkernels, const Panel& panel, const float* from, float* to) const;
    /// Fills adjacent panels. `to` is where the first panel of the whole matrix starts.
    void pack(const Microkernels& microkernels, std::span<const Panel> panels, const float* from, float* to) const {
        for (const Panel& panel : panels) pack(microkernels, panel, from, to + panel.before * rows_.count());
    }

private:
    StridedLoop rows_;  ///< It steps through the weights, and through k.
    int64_t columnStride_ = 0;
};

/// Returns a Conv's weights as the matrix of its implicit GEMM: [kernel..., input channels, output channels].
inline Layout implicitGemmWeights(const Layout& weights) {
    Axes order = axesOf(weights.rank(), {0, 1});
    order.insert(order.end(), {1, 0});
    return weights.selected(order);
}

}  // namespace minnow::impl::cpu
