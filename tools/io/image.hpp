// Preprocesses an image file into a model's input tensor: it decodes, resizes, crops, normalizes and quantizes it. The
// commands and the quantizer's calibration use it.

#pragma once

#include <filesystem>

#include "core/graph/graph.hpp"

namespace minnow::impl::io {

/// These are the mean and standard deviation of --mean and --std. Each list is empty, or has one value, or one for each
/// channel. They refer to pixels from 0 to 1, or from 0 to 255 if any value is above 1, or to a 16-bit image's own
/// range if any is above 256.
struct Normalization {
    std::vector<double> mean{};
    std::vector<double> deviation{};

    bool isGiven() const { return !mean.empty() || !deviation.empty(); }
};

/// Returns the image in RGB or grey: rotated upright, composited over white, scaled to cover the input and
/// centre-cropped. `shape` is NCHW or NHWC, with an optional batch, and -1 for a dynamic size. A float input gets
/// (pixel - mean) / deviation, and a quantized input gets that value quantized. Any other input gets the raw pixel,
/// minus half of the type's range if it would not fit.
Tensor readImage(const std::filesystem::path& path, const Graph& graph, const Port& input, const Sizes& shape,
                 const Normalization& normalization);

/// Returns whether readImage() would apply a mean and a deviation to this input.
bool takesNormalization(const Graph& graph, const Port& input);

}  // namespace minnow::impl::io
