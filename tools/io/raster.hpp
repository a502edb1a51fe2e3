#pragma once

#include <filesystem>
#include <functional>

#include "core/tensor/data_type.hpp"

// An image file as its decoder gives it, before any turning or scaling. Each format has a file in desktop/, and
// image.cpp makes a model's input of the rows.

namespace minnow::impl::io {

struct Raster {
    /// The first samples of a pixel. The inverted kinds are 0 for white, and for full ink.
    enum class Colours : uint8_t { Grey, InvertedGrey, Rgb, Cmyk, InvertedCmyk };
    /// If there is an alpha, it is the sample after the colours.
    enum class Alpha : uint8_t { None, Straight, Premultiplied };

    int64_t width = 0;
    int64_t height = 0;
    Colours colours = Colours::Rgb;
    Alpha alpha = Alpha::None;
    int samples = 3;                  ///< The samples of a pixel, with any that are not used.
    DataType type = DataType::UInt8;  ///< A sample is uint8, uint16 or float32, in the host's byte order.
    float largest = 255;              ///< The value of a sample at full intensity.
    int orientation = 1;              ///< EXIF's number, from 1 to 8.
    /// Returns row y, which is valid until the next call. The rows must be asked for in order, from the first on.
    std::function<const void*(int64_t y)> row{};
};

enum class ImageFormat : uint8_t { None, Jpeg, Png, WebP, Bmp, Gif, Tiff, Ppm };
constexpr std::string_view kImageFormats = "JPEG, PNG, WebP, BMP, GIF, TIFF or PPM";

/// Returns the format by the file's first bytes.
ImageFormat imageFormatOf(const std::filesystem::path& path);
inline bool isImage(const std::filesystem::path& path) { return imageFormatOf(path) != ImageFormat::None; }

/// Opens an image. Of an animation or a document it gives the first frame or page.
Raster decodeImage(const std::filesystem::path& path);

}  // namespace minnow::impl::io
