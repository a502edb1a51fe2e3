#include "io/desktop/decoders.hpp"

#include <libexif/exif-data.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

namespace minnow::impl::io {

DecodedImage decodeImage(const std::filesystem::path& path) {
    using Entry = std::pair<ImageFormat, DecodedImage (*)(const Stream&)>;
    constexpr Entry kDecoders[] = {{ImageFormat::Jpeg, decodeJpeg}, {ImageFormat::Png, decodePng},
                                   {ImageFormat::WebP, decodeWebP}, {ImageFormat::Bmp, decodeBmp},
                                   {ImageFormat::Gif, decodeGif},   {ImageFormat::Tiff, decodeTiff},
                                   {ImageFormat::Ppm, decodePpm}};
    const auto* decoder = std::ranges::find(kDecoders, imageFormatOf(path), &Entry::first);
    if (decoder == std::end(kDecoders)) fail(Fault::InvalidArgument, "it is not a {} image", kImageFormats);
    FILE* file = std::fopen(path.c_str(), "rbe");
    if (!file) fail(Fault::Io, "{}", std::generic_category().message(errno));
    return decoder->second(Stream(file, std::fclose));
}

void expectPlausibleSize(int64_t width, int64_t height) {
    constexpr int64_t kMaxSide = 1 << 20;
    constexpr int64_t kMaxPixels = 1 << 28;
    if (std::min(width, height) < 1) refuseDamaged("it has no pixels");
    if (std::max(width, height) > kMaxSide || width * height > kMaxPixels) {
        fail(Fault::Limit, "the image is {} by {}, and may have {} pixels, and {} on a side", width, height, kMaxPixels,
             kMaxSide);
    }
}

void holdPixels(DecodedImage& image, const std::shared_ptr<uint8_t>& pixels) {
    image.row = [pixels, stride = rowBytesOf(image)](int64_t y) { return pixels.get() + y * stride; };
}

uint8_t* allocatePixels(DecodedImage& image) {
    expectPlausibleSize(image.width, image.height);
    // calloc touches no page, so a file that claims more than it holds costs nothing.
    const std::shared_ptr<uint8_t> pixels(static_cast<uint8_t*>(std::calloc(image.height, rowBytesOf(image))),
                                          std::free);
    if (!pixels) throw std::bad_alloc();
    holdPixels(image, pixels);
    return pixels.get();
}

int orientationIn(const void* exif, size_t size) {
    const std::string header("Exif\0\0", 6);
    std::string block(static_cast<const char*>(exif), std::min<size_t>(size, UINT16_MAX));
    if (!block.starts_with(header)) block.insert(0, header);
    const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
        exif_data_new_from_data(reinterpret_cast<const uint8_t*>(block.data()), block.size()), exif_data_unref);
    const ExifEntry* entry = data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
    const int orientation =
        entry && entry->size >= 2 ? exif_get_short(entry->data, exif_data_get_byte_order(data.get())) : 1;
    return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

}  // namespace minnow::impl::io
