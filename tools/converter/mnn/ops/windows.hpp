// Converts the strides, dilations and padding of MNN's convolutions and pools to Minnow's Window. convolution.cpp and
// pooling.cpp share it.

#pragma once

#include "converter/mnn/ops/ops.hpp"

namespace minnow::impl::mnn {

/// Returns the pads as (top, left, bottom, right). The list `pads` takes precedence over pad_x and pad_y.
template <class Table>
Sizes padsOf(const Table& table) {
    Sizes pads = numbersOf(table.pads());
    if (pads.size() == 4) return pads;
    if (pads.size() != 2) return {table.pad_y(), table.pad_x(), table.pad_y(), table.pad_x()};
    // For a pool, a list of two holds the top and the bottom pad.
    return std::is_same_v<Table, wire::Pool> ? Sizes{pads[0], 0, pads[1], 0}
                                             : Sizes{pads[0], pads[1], pads[0], pads[1]};
}

/// "Same" padding takes precedence over any pads. MNN's converter writes 0 for a stride that ONNX leaves out.
template <class Table>
Window windowOf(const Table& table, const Sizes& dilations, bool channelsLast) {
    const bool isSame = table.padding() == wire::Padding::Same;
    const Sizes pads = isSame ? Sizes(4, 0) : padsOf(table);
    if (table.padding() == wire::Padding::Valid && pads != Sizes(4, 0))
        unsupported("the padding VALID is not supported together with pads");
    return {{std::max(table.stride_y(), 1), std::max(table.stride_x(), 1)},  dilations, pads,
            isSame ? Window::Padding::SameAfter : Window::Padding::Explicit, false,     channelsLast};
}

/// Returns the position of each tap of `count` windows along a spatial axis, as [taps, count]. Positions count from the
/// start of the padding.
inline Var tapsOf(const Window& window, int64_t axis, int64_t taps, Var count) {
    return unsqueeze(iota(count.integer(taps)) * count.integer(window.dilations[axis]), {1}) +
           iota(count) * count.integer(window.strides[axis]);
}

}  // namespace minnow::impl::mnn
