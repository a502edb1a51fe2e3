// The interface between the image decoders in desktop/ and the preprocessing in image.hpp. A DecodedImage gives the
// rows of an image file as they are stored, before any rotation or scaling. resample() applies those.

#pragma once

#include <filesystem>
#include <functional>
#include <vector>

#include "core/tensor/data_type.hpp"

namespace minnow::impl::io {

struct DecodedImage {
    /// This says what the first samples of a pixel are. InvertedGrey has 0 for white, and InvertedCmyk has 0 for full
    /// ink.
    enum class Colours : uint8_t { Grey, InvertedGrey, Rgb, Cmyk, InvertedCmyk };
    /// If there is an alpha, it is the sample after the colours.
    enum class Alpha : uint8_t { None, Straight, Premultiplied };

    int64_t width = 0;
    int64_t height = 0;
    Colours colours = Colours::Rgb;
    Alpha alpha = Alpha::None;
    int samples = 3;                  ///< This counts the samples of a pixel, including unused ones.
    DataType type = DataType::UInt8;  ///< A sample is uint8, uint16 or float32, in the host's byte order.
    float maxValue = 255;             ///< This is the value of a sample at full intensity.
    int orientation = 1;              ///< This is the EXIF orientation, from 1 to 8.
    /// Returns row y, which is valid until the next call. The rows must be requested in order, from the first on.
    std::function<const void*(int64_t y)> row{};
};

enum class ImageFormat : uint8_t { None, Jpeg, Png, WebP, Bmp, Gif, Tiff, Ppm };
constexpr std::string_view kImageFormats = "JPEG, PNG, WebP, BMP, GIF, TIFF or PPM";

/// Returns the format according to the file's first bytes.
ImageFormat imageFormatOf(const std::filesystem::path& path);
inline bool isImage(const std::filesystem::path& path) { return imageFormatOf(path) != ImageFormat::None; }

/// Opens an image. Of an animation or a document it gives the first frame or page.
DecodedImage decodeImage(const std::filesystem::path& path);

/// Returns [height, width, channels] values, with 0 for black and 1 for white. The image is rotated upright, composited
/// over white, scaled to cover that size with a Catmull-Rom filter, and centre-cropped. `channels` is 3 for RGB, or 1
/// for grey.
std::vector<float> resample(const DecodedImage& image, int64_t height, int64_t width, int channels);

/// Returns whether the upright image's rows are the stored image's columns.
inline bool isTransposed(const DecodedImage& image) { return image.orientation > 4; }

}  // namespace minnow::impl::io
