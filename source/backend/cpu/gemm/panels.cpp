#include "backend/cpu/gemm/panels.hpp"

#include <algorithm>
#include <cstdlib>

namespace minnow::impl::cpu {

PanelPacker::PanelPacker(const Layout& weights, const Bindings& bindings)
    : columnStride_(weights.strides.back().evaluate(bindings)) {
    Axes order = axesOf(weights.rank() - 1);
    const Layout rows = weights.selected(order);
    const Sizes strides = evaluate(rows.strides, bindings);
    std::ranges::stable_sort(order, std::greater(), [&](int64_t axis) { return std::abs(strides[axis]); });
    rows_ = StridedLoop({rows, Layout::dense(rows.shape)}, order, bindings);
}

void PanelPacker::pack(const Microkernels& microkernels, const Panel& panel, const float* from, float* to) const {
    // The spare columns are multiplied too, and stale memory could hold denormals, which are slow.
    if (panel.columns < panel.width) std::fill_n(to, rows_.count() * panel.width, 0);
    for (int64_t at = 0; at < rows_.count(); at += rows_.innerLength()) {
        const FloatView w{from + rows_.offset(0, at) + panel.column * columnStride_, rows_.stride(0), columnStride_};
        microkernels.copy({{w},
                           to + rows_.offset(1, at) * panel.width,
                           rows_.stride(1) * panel.width,
                           rows_.innerLength(),
                           panel.columns});
    }
}

}  // namespace minnow::impl::cpu
