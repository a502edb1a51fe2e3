// Lowers RoiPool, for every importer. It pools regions of interest out of a feature map
// [batch, channels, height, width]. A box is (x1, y1, x2, y2), and a result is [boxes, channels, bins...].

#pragma once

#include <array>

#include "converter/lowering/composite.hpp"

namespace minnow::impl::converter {

/// Takes the maximum of each bin. A row of `rois` is an index in the batch, followed by a box.
Var roiPool(Var x, Var rois, std::array<int64_t, 2> bins, double scale);

}  // namespace minnow::impl::converter
