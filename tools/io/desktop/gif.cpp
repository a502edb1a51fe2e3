// Decodes the first frame of a GIF with giflib. decoders.hpp declares the decoders, and decodeImage() chooses among
// them.

#include <gif_lib.h>

#include <algorithm>
#include <array>
#include <vector>

#include "io/desktop/decoders.hpp"

namespace minnow::impl::io {

DecodedImage decodeGif(const Stream& file) {
    const auto read = [](GifFileType* from, GifByteType* to, int size) {
        return static_cast<int>(std::fread(to, 1, size, static_cast<FILE*>(from->UserData)));
    };
    int code = 0;
    const std::shared_ptr<GifFileType> gif(DGifOpen(file.get(), read, &code),
                                           [](GifFileType* opened) { DGifCloseFile(opened, nullptr); });
    if (!gif) refuseDamaged("it has no header");
    expectPlausibleSize(gif->SWidth, gif->SHeight);
    if (DGifSlurp(gif.get()) != GIF_OK || gif->ImageCount < 1) refuseDamaged("its pixels do not decode");

    const GifImageDesc frame = gif->SavedImages[0].ImageDesc;
    const ColorMapObject* map = frame.ColorMap ? frame.ColorMap : gif->SColorMap;
    if (!map) refuseDamaged("it has no palette");
    GraphicsControlBlock control{};
    DGifSavedExtensionToGCB(gif.get(), 0, &control);
    using Rgba = std::array<uint8_t, 4>;
    std::array<Rgba, 256> palette{};
    for (int i = 0; i < std::min(map->ColorCount, 256); ++i) {
        if (i != control.TransparentColor)
            palette[i] = {map->Colors[i].Red, map->Colors[i].Green, map->Colors[i].Blue, 255};
    }

    // The logical screen is transparent outside the frame.
    DecodedImage image{
        .width = gif->SWidth, .height = gif->SHeight, .alpha = DecodedImage::Alpha::Straight, .samples = 4};
    image.row = [=, row = std::vector<Rgba>(gif->SWidth)](int64_t y) mutable {
        std::ranges::fill(row, Rgba{});
        if (y < frame.Top || y >= frame.Top + frame.Height) return row.data();
        const GifByteType* indices = gif->SavedImages[0].RasterBits + (y - frame.Top) * frame.Width;
        for (int x = 0; x < std::min(frame.Width, gif->SWidth - frame.Left); ++x)
            row[frame.Left + x] = palette[indices[x]];
        return row.data();
    };
    return image;
}

}  // namespace minnow::impl::io
