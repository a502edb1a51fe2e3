// Decodes TIFF with libtiff. Plain samples are read as they are, since libtiff's conversion to RGBA keeps only 8 bits.
// That conversion serves the rest: palettes, YCbCr, Lab and depths below 8 bits.

#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "io/desktop/decoders.hpp"

namespace minnow::impl::io {
namespace {

using Message = std::array<char, 1024>;

template <class T>
T tagOf(TIFF* tiff, uint32_t tag) {
    T value{};
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

/// Copies each tile or row of each plane to its place among the image's pixels. Returns false if one does not decode.
bool readSamples(TIFF* tiff, DecodedImage& image) {
    const bool isTiled = TIFFIsTiled(tiff) != 0;
    const int64_t columns = isTiled ? tagOf<uint32_t>(tiff, TIFFTAG_TILEWIDTH) : image.width;
    const int64_t rows = isTiled ? tagOf<uint32_t>(tiff, TIFFTAG_TILELENGTH) : 1;
    expectPlausibleSize(columns, rows);
    const int planes = tagOf<uint16_t>(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? image.samples : 1;
    const int64_t pixelBytes = bytesFor(image.type, image.samples);
    const int64_t partBytes = pixelBytes / planes;
    if ((isTiled ? TIFFTileSize(tiff) : TIFFScanlineSize(tiff)) != rows * columns * partBytes) return false;
    const std::unique_ptr<uint8_t, void (*)(void*)> block(static_cast<uint8_t*>(std::calloc(rows * columns, partBytes)),
                                                          std::free);
    if (!block) throw std::bad_alloc();
    uint8_t* pixels = allocatePixels(image);
    const auto place = [&](int plane, int64_t top, int64_t left) {
        for (int64_t y = 0; y < std::min(rows, image.height - top); ++y) {
            uint8_t* to = pixels + ((top + y) * image.width + left) * pixelBytes + plane * partBytes;
            for (int64_t x = 0; x < std::min(columns, image.width - left); ++x)
                std::memcpy(to + x * pixelBytes, block.get() + (y * columns + x) * partBytes, partBytes);
        }
    };
    for (int plane = 0; plane < planes; ++plane) {
        for (int64_t top = 0; top < image.height; top += rows) {
            for (int64_t left = 0; left < image.width; left += columns) {
                if ((isTiled ? TIFFReadTile(tiff, block.get(), left, top, 0, plane)
                             : TIFFReadScanline(tiff, block.get(), top, plane)) < 0)
                    return false;
                place(plane, top, left);
            }
        }
    }
    return true;
}

/// Sets the image's pixel format from the tags. Returns false if its samples are not plain.
bool describeSamples(TIFF* tiff, DecodedImage& image) {
    using enum DecodedImage::Colours;
    const std::map<int, std::pair<DecodedImage::Colours, int>> colours{{PHOTOMETRIC_MINISBLACK, {Grey, 1}},
                                                                       {PHOTOMETRIC_MINISWHITE, {InvertedGrey, 1}},
                                                                       {PHOTOMETRIC_RGB, {Rgb, 3}},
                                                                       {PHOTOMETRIC_SEPARATED, {Cmyk, 4}}};
    const auto kind = colours.find(tagOf<uint16_t>(tiff, TIFFTAG_PHOTOMETRIC));
    const int bits = tagOf<uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE);
    const int format = tagOf<uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT);
    const int samples = tagOf<uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL);
    const bool isFloat = format == SAMPLEFORMAT_IEEEFP && bits == 32;
    if (!isFloat && (format != SAMPLEFORMAT_UINT || bits > 16))
        unsupported("a TIFF's samples must be unsigned, of up to 16 bits, or float32; save it as a .npy file");
    if (kind == colours.end() || bits % 8 != 0 || samples < kind->second.second || samples > 8) return false;

    image.colours = kind->second.first;
    image.samples = samples;
    image.type = isFloat ? DataType::Float32 : bits == 16 ? DataType::UInt16 : DataType::UInt8;
    image.maxValue = isFloat ? 1 : static_cast<float>(highestOf(image.type));
    uint16_t count = 0;
    uint16_t* extras = nullptr;
    TIFFGetFieldDefaulted(tiff, TIFFTAG_EXTRASAMPLES, &count, &extras);
    const int extra = count > 0 && samples > kind->second.second ? extras[0] : EXTRASAMPLE_UNSPECIFIED;
    if (extra == EXTRASAMPLE_UNASSALPHA) image.alpha = DecodedImage::Alpha::Straight;
    if (extra == EXTRASAMPLE_ASSOCALPHA) image.alpha = DecodedImage::Alpha::Premultiplied;
    return true;
}

}  // namespace

DecodedImage decodeTiff(const Stream& file) {
    const auto keep = [](TIFF* /*tiff*/, void* to, const char* /*module*/, const char* pattern, va_list arguments) {
        if (to) std::vsnprintf(static_cast<Message*>(to)->data(), sizeof(Message), pattern, arguments);
        return 1;
    };
    Message error{};
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                               TIFFOpenOptionsFree);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep, &error);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep, nullptr);
    // The mode "m" keeps the file from being mapped, and TIFFCleanup leaves its descriptor open.
    const std::unique_ptr<TIFF, void (*)(TIFF*)> tiff(TIFFFdOpenExt(fileno(file.get()), "TIFF", "rm", options.get()),
                                                      TIFFCleanup);
    if (!tiff) refuseDamaged(error.data());

    DecodedImage image{.width = tagOf<uint32_t>(tiff.get(), TIFFTAG_IMAGEWIDTH),
                       .height = tagOf<uint32_t>(tiff.get(), TIFFTAG_IMAGELENGTH),
                       .orientation = tagOf<uint16_t>(tiff.get(), TIFFTAG_ORIENTATION)};
    if (describeSamples(tiff.get(), image)) {
        if (!readSamples(tiff.get(), image)) refuseDamaged(error.data());
        return image;
    }
    if (TIFFRGBAImageOK(tiff.get(), error.data()) == 0) unsupported("{}", error.data());
    image.alpha = DecodedImage::Alpha::Premultiplied;
    image.samples = 4;
    // Asking for the file's own orientation leaves the rows as they are stored.
    if (TIFFReadRGBAImageOriented(tiff.get(), image.width, image.height,
                                  reinterpret_cast<uint32_t*>(allocatePixels(image)), image.orientation, 1) == 0)
        refuseDamaged(error.data());
    return image;
}

}  // namespace minnow::impl::io
