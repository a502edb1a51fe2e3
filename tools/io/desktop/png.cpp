// Decodes PNG with libspng, and keeps 16-bit samples. decoders.hpp declares the decoders, and decodeImage() chooses
// among them.

#include <spng.h>

#include "io/desktop/decoders.hpp"

namespace minnow::impl::io {

DecodedImage decodePng(const Stream& file) {
    const auto check = [](int code) {
        if (code != 0) refuseDamaged(spng_strerror(code));
    };
    const std::unique_ptr<spng_ctx, void (*)(spng_ctx*)> context(spng_ctx_new(0), spng_ctx_free);
    check(spng_set_png_file(context.get(), file.get()));
    spng_ihdr header{};
    check(spng_get_ihdr(context.get(), &header));
    spng_trns transparent{};
    const bool hasAlpha = spng_get_trns(context.get(), &transparent) == 0 || (header.color_type & 4) != 0;

    DecodedImage image{.width = header.width, .height = header.height, .samples = hasAlpha ? 4 : 3};
    if (hasAlpha) image.alpha = DecodedImage::Alpha::Straight;
    spng_format format = hasAlpha ? SPNG_FMT_RGBA8 : SPNG_FMT_RGB8;
    if (header.bit_depth == 16) {
        // libspng's only 16-bit output format without alpha is the file's own.
        format = hasAlpha ? SPNG_FMT_RGBA16 : SPNG_FMT_PNG;
        image.type = DataType::UInt16;
        image.maxValue = UINT16_MAX;
        if (!hasAlpha && header.color_type == SPNG_COLOR_TYPE_GRAYSCALE) {
            image.colours = DecodedImage::Colours::Grey;
            image.samples = 1;
        }
    }
    uint8_t* pixels = allocatePixels(image);
    check(spng_decode_image(context.get(), pixels, image.height * rowBytesOf(image), format, SPNG_DECODE_TRNS));
    if (spng_exif exif{}; spng_get_exif(context.get(), &exif) == 0)
        image.orientation = orientationIn(exif.data, exif.length);
    return image;
}

}  // namespace minnow::impl::io
