// The attributes that the ops with a sliding window share. window.hpp works out the geometry from them.

#pragma once

#include "core/tensor/layout.hpp"

namespace minnow::impl {

/// Describes how the window of a Conv or Pool slides over x, which is [batch, channels, spatial...], or [batch,
/// spatial..., channels] if `channelsLast`.
struct Window {
    /// The "same" modes pad until the output has size / stride positions, rounded up. If the padding is odd, the extra
    /// element goes after or before.
    enum class Padding : uint8_t { Explicit, SameAfter, SameBefore };
    Sizes strides;
    Sizes dilations;
    Sizes pads;  ///< It has the padding before each spatial axis, then that after each.
    Padding padding = Padding::Explicit;
    /// This is ceil mode: it keeps a last window that starts inside x and overruns the padding.
    bool roundUp = false;
    bool channelsLast = false;
};

}  // namespace minnow::impl
