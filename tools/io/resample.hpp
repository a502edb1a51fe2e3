// Resizes and crops a decoded image to the size that a model takes, with antialiasing. Each row is accumulated into the
// result as it is decoded, so the whole image is never in memory as floats.

#pragma once

#include <vector>

#include "io/decoded_image.hpp"

namespace minnow::impl::io {

/// Returns [height, width, channels] values, with 0 for black and 1 for white. The image is rotated upright, composited
/// over white, scaled to cover that size with a Catmull-Rom filter, and centre-cropped. `channels` is 3 for RGB, or 1
/// for grey.
std::vector<float> resample(const DecodedImage& image, int64_t height, int64_t width, int channels);

/// Returns whether the upright image's rows are the stored image's columns.
inline bool isTransposed(const DecodedImage& image) { return image.orientation > 4; }

}  // namespace minnow::impl::io
