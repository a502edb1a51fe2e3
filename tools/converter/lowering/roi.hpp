// Lowers RoiAlign and RoiPool, for every importer. They pool regions of interest out of a feature map
// [batch, channels, height, width]. A box is (x1, y1, x2, y2), and a result is [boxes, channels, bins...].

#pragma once

#include <array>

#include "converter/lowering/shapes.hpp"

namespace minnow::impl::converter {

struct RoiAlign {
    std::array<int64_t, 2> bins;  ///< These are the output's height and width.
    double scale;                 ///< This converts a box's coordinates to the feature map's.
    int64_t samples;  ///< This counts the samples along each side of a bin. If it is 0, the box's size decides.
    bool halfPixel;
    bool isMax;
    /// If set, the maximum is over the interpolated samples. ONNX takes it over the four weighted terms of each sample.
    bool interpolatesFirst = false;
};

/// `images` holds each box's index in the batch.
Var roiAlign(Var x, Var boxes, Var images, const RoiAlign& settings);

/// Takes the maximum of each bin. A row of `rois` is an index in the batch, followed by a box.
Var roiPool(Var x, Var rois, std::array<int64_t, 2> bins, double scale);

}  // namespace minnow::impl::converter
