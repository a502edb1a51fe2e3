#include "io/picture.hpp"

#include <libexif/exif-data.h>
#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>

#include <algorithm>
#include <cmath>

#include "core/base/error.hpp"
#include "core/format/bytes.hpp"
#include "core/graph/layout.hpp"
#include "io/files.hpp"

namespace minnow::impl::io {
namespace {

/// Rows of pixels, with values from 0 to 1.
struct Pixels {
    int height = 0;
    int width = 0;
    std::vector<float> values;
};

/// EXIF's number, from 1 to 8.
int orientationOf(const std::string& file) {
    // libexif finds no block in a PNG, nor after a JPEG's comment.
    const std::string header("Exif\0\0", 6);
    const std::string marker = file.starts_with("\x89PNG") ? "eXIf" : header;
    const size_t start = file.find(marker);
    if (start == std::string::npos) return 1;
    const std::string block = header + file.substr(start + marker.size(), UINT16_MAX);
    const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(
        exif_data_new_from_data(reinterpret_cast<const uint8_t*>(block.data()), block.size()), exif_data_unref);
    const ExifEntry* entry = exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
    const int orientation =
        entry && entry->size >= 2 ? exif_get_short(entry->data, exif_data_get_byte_order(exif.get())) : 1;
    return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

Pixels decode(const std::string& file, int channels) {
    int width = 0;
    int height = 0;
    const std::unique_ptr<uint16_t, void (*)(void*)> decoded(
        stbi_load_16_from_memory(reinterpret_cast<const uint8_t*>(file.data()), static_cast<int>(file.size()), &width,
                                 &height, nullptr, channels + 1),
        stbi_image_free);
    if (!decoded) fail(Fault::InvalidArgument, "the picture is cut off or damaged ({})", stbi_failure_reason());

    const int orientation = orientationOf(file);
    Layout upright = Layout::dense({height, width});
    if (orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7)
        upright = upright.sliced(0, height - 1, height, -1);
    if (orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8)
        upright = upright.sliced(1, width - 1, width, -1);
    if (orientation > 4) {
        upright = upright.selected({1, 0});
        std::swap(width, height);
    }
    Pixels pixels{height, width, {}};
    for (const int64_t offset : upright.offsets()) {
        const uint16_t* pixel = decoded.get() + offset * (channels + 1);
        const float opacity = static_cast<float>(pixel[channels]) / UINT16_MAX;
        for (int c = 0; c < channels; ++c)
            pixels.values.push_back(static_cast<float>(pixel[c]) / UINT16_MAX * opacity + (1 - opacity));
    }
    return pixels;
}

Pixels cover(Pixels from, int height, int width, int channels) {
    if (from.height == height && from.width == width) return from;
    const double scale = std::max(1.0 * height / from.height, 1.0 * width / from.width);
    const int rows = std::clamp(static_cast<int>(std::lround(height / scale)), 1, from.height);
    const int columns = std::clamp(static_cast<int>(std::lround(width / scale)), 1, from.width);
    const int64_t corner = int64_t{(from.height - rows) / 2} * from.width + (from.width - columns) / 2;
    Pixels to{height, width, std::vector<float>(static_cast<size_t>(height) * width * channels)};
    // stb's triangle filter aborts at some ratios.
    stbir_resize_float_generic(&from.values[corner * channels], columns, rows,
                               from.width * channels * int{sizeof(float)}, to.values.data(), width, height, 0, channels,
                               STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP, STBIR_FILTER_CATMULLROM,
                               STBIR_COLORSPACE_LINEAR, nullptr);
    return to;
}

/// The axes of height, width and channels.
Axes pictureAxes(const Sizes& shape) {
    const int64_t first = std::ssize(shape) - 3;
    if (first == 0 || (first == 1 && std::abs(shape[0]) == 1)) {
        for (const int64_t channels : {3, 1}) {
            if (shape[first] == channels) return {first + 1, first + 2, first};
            if (shape[first + 2] == channels) return {first, first + 1, first + 2};
        }
    }
    fail(Fault::InvalidArgument, "the input's shape, {}, is not that of one RGB or grey picture", toText(shape));
}

Tensor toInput(const std::string& file, DataType type, Sizes shape, const Normalization& normalization) {
    const Axes axes = pictureAxes(shape);
    const int channels = static_cast<int>(shape[axes[2]]);
    const auto& [mean, deviation] = normalization;
    for (const size_t count : {mean.size(), deviation.size()}) {
        if (count != 1 && count != static_cast<size_t>(channels))
            fail(Fault::InvalidArgument, "the mean and std need 1 or {} values, not {}", channels, count);
    }
    Pixels pixels = decode(file, channels);
    if (shape[axes[0]] < 0) shape[axes[0]] = pixels.height;
    if (shape[axes[1]] < 0) shape[axes[1]] = pixels.width;
    shape[0] = std::abs(shape[0]);
    pixels = cover(std::move(pixels), static_cast<int>(shape[axes[0]]), static_cast<int>(shape[axes[1]]), channels);

    const double white = std::max(std::ranges::max(mean), std::ranges::max(deviation)) > 1 ? 255 : 1;
    Tensor tensor(type, shape);
    size_t i = 0;
    for (const int64_t offset : Layout::dense(toShape(shape)).selected(axes).offsets()) {
        const double value = std::clamp(pixels.values[i], 0.0F, 1.0F);
        tensor.setReal(offset, isFloat(type) ? (value * white - mean[i % mean.size()]) / deviation[i % deviation.size()]
                                             : value * 255 + 0.5);
        ++i;
    }
    return tensor;
}

}  // namespace

Tensor readPicture(const std::filesystem::path& path, DataType type, Sizes shape, const Normalization& normalization) {
    const std::string file = readFile(path);
    return about(formatted("cannot use \"{}\"", path.string()),
                 [&] { return toInput(file, type, std::move(shape), normalization); });
}

}  // namespace minnow::impl::io
