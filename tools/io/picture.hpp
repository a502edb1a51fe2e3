#pragma once

#include <filesystem>

#include "core/format/bytes.hpp"
#include "core/graph/tensor.hpp"

namespace minnow::impl::io {

/// Whether the file's first bytes are those of a JPEG or a PNG.
inline bool isPicture(const std::filesystem::path& path) {
    const Bytes file = Bytes::map(path);
    return file.text().starts_with("\xFF\xD8") || file.text().starts_with("\x89PNG");
}

/// Each has one value, or one a channel. They are on a scale of 0 to 1, or of 0 to 255 if any is above 1.
struct Normalization {
    std::vector<double> mean{0};
    std::vector<double> deviation{1};

    bool operator==(const Normalization&) const = default;
};

/// A picture as a model's input: upright, over white, scaled to cover the input and cropped to its middle, in RGB or
/// grey. `shape` is NCHW or NHWC, the batch optional, with -1 for any size. A float gets (pixel - mean) / deviation,
/// and an integer the pixel.
Tensor readPicture(const std::filesystem::path& path, DataType type, Sizes shape, const Normalization& normalization);

}  // namespace minnow::impl::io
