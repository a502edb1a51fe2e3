#pragma once

#include <vector>

#include "io/raster.hpp"

// From a decoder's rows to pixels of the size that a model takes. Each row is added to the result as it comes, so the
// image is never in memory as floats.

namespace minnow::impl::io {

/// Returns [height, width, channels] values, with 0 for black and 1 for white: the image upright, over white, scaled to
/// cover that size by a Catmull-Rom filter, and cropped to its middle. `channels` is 3 for RGB, or 1 for grey.
std::vector<float> resample(const Raster& raster, int64_t height, int64_t width, int channels);

/// Returns whether the upright image's rows are the raster's columns.
inline bool isTransposed(const Raster& raster) { return raster.orientation > 4; }

}  // namespace minnow::impl::io
