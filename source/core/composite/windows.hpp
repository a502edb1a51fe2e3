// The geometry of a sliding window on Vars, for the ops that are built from Gathers over its taps.

#pragma once

#include "core/graph/shapes.hpp"

namespace minnow::impl::composite {

/// Returns the part of the `total` padding that SAME_UPPER or SAME_LOWER puts before the input.
Var paddingBefore(Var total, Window::Padding padding);

/// Returns the coordinate of tap k of window o on spatial axis i of `count`, in the padded input. The result broadcasts
/// to [kernel..., windows...].
Var tapCoordinates(const Window& window, int64_t i, int64_t count, Var kernel, Var windows);

}  // namespace minnow::impl::composite
