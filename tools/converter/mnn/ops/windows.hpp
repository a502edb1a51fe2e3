#pragma once

#include "converter/mnn/ops/ops.hpp"

// The sliding windows of MNN's convolutions and pools.

namespace minnow::impl::mnn {

/// Before the height and the width, then after each. The list counts before the pair of numbers.
template <class Table>
Sizes padsOf(const Table& table) {
    Sizes pads = numbersOf(table.pads());
    if (pads.size() == 4) return pads;
    if (pads.size() != 2) return {table.pad_y(), table.pad_x(), table.pad_y(), table.pad_x()};
    // A pool's pair is before and after the height.
    return std::is_same_v<Table, wire::Pool> ? Sizes{pads[0], 0, pads[1], 0}
                                             : Sizes{pads[0], pads[1], pads[0], pads[1]};
}

/// "Same" counts before any pads. MNN's converter writes a stride that ONNX leaves out as 0.
template <class Table>
Window windowOf(const Table& table, const Sizes& dilations, bool channelsLast) {
    const bool isSame = table.padding() == wire::Padding::Same;
    const Sizes pads = isSame ? Sizes(4, 0) : padsOf(table);
    if (table.padding() == wire::Padding::Valid && pads != Sizes(4, 0))
        unsupported("the padding VALID is not supported together with pads");
    return {{std::max(table.stride_y(), 1), std::max(table.stride_x(), 1)},  dilations, pads,
            isSame ? Window::Padding::SameAfter : Window::Padding::Explicit, false,     channelsLast};
}

/// [taps, count]: where each tap of so many windows lies along a spatial axis, counted from the start of the padding.
inline Var tapsOf(const Window& window, int64_t axis, int64_t taps, Var count) {
    return unsqueeze(iota(count.integer(taps)) * count.integer(window.dilations[axis]), {1}) +
           iota(count) * count.integer(window.strides[axis]);
}

}  // namespace minnow::impl::mnn
