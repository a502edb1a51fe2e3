// Decodes JPEG with libjpeg. It decodes a row at a time, since a progressive file's coefficients already take twice the
// memory of its pixels.

#include <array>
#include <csetjmp>
#include <vector>

#include "io/desktop/decoders.hpp"

// libjpeg's headers need <cstdio> first, and the second needs the first.
#include <jpeglib.h>
//
#include <jerror.h>

namespace minnow::impl::io {
namespace {

struct Decoder {
    explicit Decoder(Stream stream) : file(std::move(stream)) {
        state.err = jpeg_std_error(&errors);
        state.client_data = this;
        errors.error_exit = [](j_common_ptr state) {
            std::longjmp(static_cast<Decoder*>(state->client_data)->onError, 1);
        };
        // libjpeg only warns of missing data, and fills the rest of the image with grey, so those warnings become
        // errors.
        errors.emit_message = [](j_common_ptr state, int /*level*/) {
            const int code = state->err->msg_code;
            if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER) state->err->error_exit(state);
        };
    }
    Decoder(const Decoder&) = delete;
    Decoder& operator=(const Decoder&) = delete;
    ~Decoder() { jpeg_destroy_decompress(&state); }

    /// Runs `calls`, and turns an error in libjpeg into an exception. `calls` must own no resources, since longjmp
    /// skips destructors.
    template <class Calls>
    void guarded(Calls calls) {
        if (setjmp(onError) == 0) return calls();
        std::array<char, JMSG_LENGTH_MAX> message{};
        errors.format_message(reinterpret_cast<j_common_ptr>(&state), message.data());
        if (errors.msg_code == JERR_BAD_PRECISION || errors.msg_code == JERR_SOF_UNSUPPORTED)
            unsupported("{}", message.data());
        refuseDamaged(message.data());
    }

    Stream file;
    jpeg_decompress_struct state{};
    jpeg_error_mgr errors{};
    std::jmp_buf onError{};
    std::vector<uint8_t> row;
};

}  // namespace

DecodedImage decodeJpeg(const Stream& file) {
    const auto decoder = std::make_shared<Decoder>(file);
    jpeg_decompress_struct& state = decoder->state;
    decoder->guarded([&] {
        jpeg_create_decompress(&state);
        jpeg_stdio_src(&state, file.get());
        jpeg_save_markers(&state, JPEG_APP0 + 1, UINT16_MAX);
        jpeg_read_header(&state, TRUE);
    });
    DecodedImage image{.width = state.image_width, .height = state.image_height, .samples = state.num_components};
    expectPlausibleSize(image.width, image.height);
    if (state.out_color_space == JCS_UNKNOWN) unsupported("a JPEG of {} channels is not supported", image.samples);
    if (state.out_color_space == JCS_GRAYSCALE) image.colours = DecodedImage::Colours::Grey;
    if (state.out_color_space == JCS_CMYK) image.colours = DecodedImage::Colours::InvertedCmyk;
    for (jpeg_saved_marker_ptr marker = state.marker_list; marker && image.orientation == 1; marker = marker->next)
        image.orientation = orientationIn(marker->data, marker->data_length);

    decoder->guarded([&] { jpeg_start_decompress(&state); });
    decoder->row.resize(rowBytesOf(image));
    image.row = [decoder](int64_t /*y*/) {
        JSAMPROW row = decoder->row.data();
        decoder->guarded([&] { jpeg_read_scanlines(&decoder->state, &row, 1); });
        return row;
    };
    return image;
}

}  // namespace minnow::impl::io
