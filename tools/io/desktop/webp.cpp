// Decodes WebP with libwebp, whose demuxer treats a still image as an animation of one frame. decoders.hpp declares the
// decoders, and decodeImage() chooses among them.

#include <webp/decode.h>
#include <webp/demux.h>

#include "core/base/os/mapping.hpp"
#include "io/desktop/decoders.hpp"

namespace minnow::impl::io {

DecodedImage decodeWebP(const Stream& file) {
    const Bytes bytes = Bytes::map(fileno(file.get()), 0, 0);
    const WebPData data{reinterpret_cast<const uint8_t*>(bytes.data.get()), bytes.size};
    const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> chunks(WebPDemux(&data), WebPDemuxDelete);
    WebPIterator frame{};
    if (!chunks || WebPDemuxGetFrame(chunks.get(), 1, &frame) == 0) refuseDamaged("it has no whole frame");

    DecodedImage image{.width = WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_WIDTH),
                       .height = WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_HEIGHT)};
    // The demuxer has checked that the frame lies within the canvas, whose other pixels stay transparent.
    const bool hasAlpha = frame.has_alpha != 0 || frame.width < image.width || frame.height < image.height;
    if (hasAlpha) {
        image.alpha = DecodedImage::Alpha::Straight;
        image.samples = 4;
    }
    uint8_t* pixels = allocatePixels(image);
    const int64_t stride = rowBytesOf(image);
    const int64_t corner = frame.y_offset * stride + frame.x_offset * image.samples;
    const auto decode = hasAlpha ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
    if (!decode(frame.fragment.bytes, frame.fragment.size, pixels + corner, image.height * stride - corner,
                static_cast<int>(stride)))
        refuseDamaged("its pixels do not decode");
    if (WebPChunkIterator exif{}; WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &exif) != 0)
        image.orientation = orientationIn(exif.chunk.bytes, exif.chunk.size);
    return image;
}

}  // namespace minnow::impl::io
