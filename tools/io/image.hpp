#pragma once

#include <filesystem>

#include "core/graph/graph.hpp"

// An image file as a model's input, for the commands and the quantizer's samples.

namespace minnow::impl::io {

/// Each list is empty, or has one value, or one a channel. They are on a scale of 0 to 1, or of 0 to 255 if any is
/// above 1, or of a 16-bit image's own range if any is above 256.
struct Normalization {
    std::vector<double> mean{};
    std::vector<double> deviation{};

    bool isGiven() const { return !mean.empty() || !deviation.empty(); }
};

/// Returns the image upright, over white, scaled to cover the input and cropped to its middle, in RGB or grey. `shape`
/// is NCHW or NHWC, the batch optional, with -1 for any size. A float gets (pixel - mean) / deviation, a quantized
/// input the integer that stands for that, and any other the pixel, less half of its range if it would not fit.
Tensor readImage(const std::filesystem::path& path, const Graph& graph, const Port& input, const Sizes& shape,
                 const Normalization& normalization);

/// Returns whether readImage() has a use for a mean and a deviation.
bool takesNormalization(const Graph& graph, const Port& input);

}  // namespace minnow::impl::io
