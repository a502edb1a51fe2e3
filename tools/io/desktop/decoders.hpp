// Declares one decoder for each image format, and the helpers that they share. Most decoders read from a stream, so
// that a large file is not in memory beside its pixels.

#pragma once

#include <cstdio>
#include <memory>

#include "core/base/error.hpp"
#include "io/decoded_image.hpp"

namespace minnow::impl::io {

using Stream = std::shared_ptr<FILE>;

DecodedImage decodeJpeg(const Stream& file);
DecodedImage decodePng(const Stream& file);
DecodedImage decodeWebP(const Stream& file);
DecodedImage decodeBmp(const Stream& file);
DecodedImage decodeGif(const Stream& file);
DecodedImage decodeTiff(const Stream& file);
DecodedImage decodePpm(const Stream& file);

[[noreturn]] inline void refuseDamaged(std::string_view cause) {
    fail(Fault::InvalidArgument, "the image is cut off or damaged ({})", cause);
}

/// Refuses an empty image, and one so large that a small file could fill the memory.
void expectPlausibleSize(int64_t width, int64_t height);

inline int64_t rowBytesOf(const DecodedImage& image) { return bytesFor(image.type, image.width * image.samples); }

/// Makes the image serve its rows from `pixels`, which hold all of them.
void holdPixels(DecodedImage& image, const std::shared_ptr<uint8_t>& pixels);
/// Allocates zeroed memory for the whole image, calls holdPixels() with it, and returns it for the decoder to fill.
uint8_t* allocatePixels(DecodedImage& image);

/// Returns the orientation in a block of EXIF data, which may start with JPEG's "Exif" header, or 1 if it has none.
int orientationIn(const void* exif, size_t size);

}  // namespace minnow::impl::io
