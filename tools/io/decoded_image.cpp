#include "io/decoded_image.hpp"

#include "core/base/os/mapping.hpp"

namespace minnow::impl::io {

ImageFormat imageFormatOf(const std::filesystem::path& path) {
    using enum ImageFormat;
    using namespace std::string_view_literals;
    constexpr std::pair<std::string_view, ImageFormat> kSignatures[] = {
        {"\xFF\xD8", Jpeg}, {"\x89PNG", Png},  {"BM", Bmp},       {"GIF8", Gif},
        {"II*\0"sv, Tiff},  {"MM\0*"sv, Tiff}, {"II+\0"sv, Tiff}, {"MM\0+"sv, Tiff}};
    const Bytes file = Bytes::map(path);
    const std::string_view start = file.text().substr(0, 12);
    for (const auto& [signature, format] : kSignatures) {
        if (start.starts_with(signature)) return format;
    }
    if (start.starts_with("RIFF") && start.ends_with("WEBP")) return WebP;
    return start >= "P1" && start < "P7" ? Ppm : None;
}

}  // namespace minnow::impl::io
