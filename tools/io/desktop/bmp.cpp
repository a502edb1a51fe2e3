// Decodes BMP with stb_image. decoders.hpp declares the decoders, and decodeImage() chooses among them.

#include <stb/stb_image.h>

#include "io/desktop/decoders.hpp"

namespace minnow::impl::io {

DecodedImage decodeBmp(const Stream& file) {
    int width = 0;
    int height = 0;
    int samples = 0;
    // The height is negative if the rows run from the top down.
    if (stbi_info_from_file(file.get(), &width, &height, &samples) != 0)
        expectPlausibleSize(width, std::abs(int64_t{height}));

    // stb reads zeros past the end of a file, so the callbacks record whether it got there.
    struct Source {
        FILE* file;
        bool isCutOff = false;
    } source{file.get()};
    const stbi_io_callbacks callbacks{
        [](void* from, char* to, int size) {
            const size_t count = std::fread(to, 1, size, static_cast<Source*>(from)->file);
            static_cast<Source*>(from)->isCutOff |= count == 0;
            return static_cast<int>(count);
        },
        [](void* from, int size) { std::fseek(static_cast<Source*>(from)->file, size, SEEK_CUR); },
        [](void* from) { return std::feof(static_cast<Source*>(from)->file); }};
    const std::shared_ptr<uint8_t> pixels(stbi_load_from_callbacks(&callbacks, &source, &width, &height, &samples, 0),
                                          stbi_image_free);
    if (!pixels) fail(Fault::InvalidArgument, "the image is damaged or not supported ({})", stbi_failure_reason());
    if (source.isCutOff) refuseDamaged("it ends before its last row");
    expectPlausibleSize(width, height);
    DecodedImage image{.width = width, .height = height, .samples = samples};
    if (samples == 4) image.alpha = DecodedImage::Alpha::Straight;
    holdPixels(image, pixels);
    return image;
}

}  // namespace minnow::impl::io
