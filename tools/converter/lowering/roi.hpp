#pragma once

#include <array>

#include "converter/lowering/shapes.hpp"

// Pooling regions of interest out of a feature map [batch, channels, height, width], for every importer. A box is
// (x1, y1, x2, y2), and a result is [boxes, channels, bins...].

namespace minnow::impl::converter {

struct RoiAlign {
    std::array<int64_t, 2> bins;  ///< Along the height, then the width.
    double scale;                 ///< From a box's units to the feature map's.
    int64_t samples;              ///< Along each side of a bin. With none, the box's size decides.
    bool halfPixel;
    bool isMax;
    /// The maximum is over the interpolated samples. ONNX has it over the four weighted terms of each.
    bool interpolatesFirst = false;
};

/// `images` has each box's place in the batch.
Var roiAlign(Var x, Var boxes, Var images, const RoiAlign& settings);

/// Takes the maximum of each bin. A row of `rois` is a place in the batch, and then a box.
Var roiPool(Var x, Var rois, std::array<int64_t, 2> bins, double scale);

}  // namespace minnow::impl::converter
