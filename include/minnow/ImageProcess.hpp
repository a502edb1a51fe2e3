#pragma once

#include <array>

#include "minnow/Tensor.hpp"

namespace minnow {
inline namespace MINNOW_FORM {

enum class PixelFormat : uint8_t {
    Rgb = MINNOW_RGB,
    Bgr = MINNOW_BGR,
    Rgba = MINNOW_RGBA,
    Bgra = MINNOW_BGRA,
    Gray = MINNOW_GRAY,
    Nv21 = MINNOW_NV21,
    Nv12 = MINNOW_NV12,
    I420 = MINNOW_I420,
};
/// Full range is 0 to 255, as in JPEG. Limited range is 16 to 235, as in video.
enum class Yuv : uint8_t {
    Bt601Full = MINNOW_BT601_FULL,
    Bt601Limited = MINNOW_BT601_LIMITED,
    Bt709Full = MINNOW_BT709_FULL,
    Bt709Limited = MINNOW_BT709_LIMITED,
    Bt2020Full = MINNOW_BT2020_FULL,
    Bt2020Limited = MINNOW_BT2020_LIMITED,
};
/// Auto goes by which axis has as many elements as a pixel has channels, and is Nchw if both have.
enum class Layout : uint8_t { Auto = MINNOW_LAYOUT_AUTO, Nchw = MINNOW_NCHW, Nhwc = MINNOW_NHWC };
enum class Sampling : uint8_t { Bilinear = MINNOW_BILINEAR, Nearest = MINNOW_NEAREST };
/// Cover and Letterbox keep the proportions, and centre the picture. The first cuts off, and the second pads.
enum class Fit : uint8_t { Stretch = MINNOW_STRETCH, Cover = MINNOW_COVER, Letterbox = MINNOW_LETTERBOX };

/// left, top, right and bottom. A picture reaches from (0, 0) to (width, height).
using Box = minnow_box;

/// A frame's pixels, which it does not own.
struct Image : minnow_image {
    /// All planes, one after another. A row stride of 0 is tight.
    Image(PixelFormat pixels, const void* data, int across, int down, int rowStride = 0, Yuv colours = Yuv::Bt601Full)
        : minnow_image{static_cast<minnow_pixel_format>(pixels), across, down, {data}, {rowStride}, 0,
                       static_cast<minnow_yuv>(colours),         {}} {}

    /// Android's YUV_420_888, by its planes' row strides and the pixel stride of U and V.
    static Image yuv420(const void* y, const void* u, const void* v, int across, int down, int yStride, int uvStride,
                        int uvStep, Yuv colours = Yuv::Bt601Full) {
        Image image(PixelFormat::I420, y, across, down, yStride, colours);
        image.planes[1] = u;
        image.planes[2] = v;
        image.row_strides[1] = image.row_strides[2] = uvStride;
        image.chroma_step = uvStep;
        return image;
    }

    Box bounds() const { return {0, 0, static_cast<float>(width), static_cast<float>(height)}; }
};

/// From a frame to a tensor: (x, y) goes to (m[0] x + m[1] y + m[2], m[3] x + m[4] y + m[5]).
struct Matrix : minnow_matrix {
    /// Takes the crop, turns it clockwise, mirrors it left to right if asked, and fits it to a width and height.
    static Matrix fit(const Box& crop, int width, int height, Fit how = Fit::Stretch, float degrees = 0,
                      bool mirrors = false) {
        return {minnow_matrix_fit(crop, degrees, mirrors ? 1 : 0, static_cast<minnow_fit>(how), width, height)};
    }

    /// It takes a model's boxes back to the frame.
    Matrix inverse() const { return {minnow_matrix_inverse(*this)}; }
    /// The upright box round the four mapped corners.
    Box map(const Box& box) const { return minnow_matrix_map_box(*this, box); }
};

/// How frames become a model's input, in one pass that allocates nothing. Any thread may use one.
///
///     const minnow::ImageProcess process{.scale = {1 / 255.F, 1 / 255.F, 1 / 255.F}, .padding = {114, 114, 114}};
///     const minnow::Image frame(minnow::PixelFormat::Nv21, bytes, 1920, 1080);
///     process.convert(frame, minnow::Matrix::fit(frame.bounds(), 640, 640, minnow::Fit::Letterbox, 90), input);
struct ImageProcess {
    PixelFormat format = PixelFormat::Rgb;  ///< The tensor's: no YUV.
    Layout layout = Layout::Auto;
    Sampling sampling = Sampling::Bilinear;
    /// A channel is (pixel - mean) * scale, for pixels from 0 to 255. Give a value for each channel.
    std::array<float, 4> mean{};
    std::array<float, 4> scale{1, 1, 1, 1};
    /// The pixel outside the frame.
    std::array<float, 4> padding{};
    /// An 8-bit tensor gets the channel / step + zeroPoint, rounded.
    float step = 1;
    int zeroPoint = 0;
    /// The pixel outside the frame is the nearest on its edge, in place of the padding.
    bool clamps = false;

    /// Fills one picture of a float32, uint8 or int8 tensor.
    Status convert(const Image& frame, const Matrix& matrix, Tensor* tensor, size_t picture = 0) const {
        return fill(frame, &matrix, tensor, picture);
    }
    /// Stretches the frame over it.
    Status convert(const Image& frame, Tensor* tensor, size_t picture = 0) const {
        return fill(frame, nullptr, tensor, picture);
    }

private:
    Status fill(const Image& frame, const Matrix* matrix, Tensor* tensor, size_t picture) const {
        const minnow_image_options options{static_cast<minnow_pixel_format>(format),
                                           static_cast<minnow_layout>(layout),
                                           static_cast<minnow_sampling>(sampling),
                                           {mean[0], mean[1], mean[2], mean[3]},
                                           {scale[0], scale[1], scale[2], scale[3]},
                                           {padding[0], padding[1], padding[2], padding[3]},
                                           step,
                                           zeroPoint,
                                           clamps ? 1 : 0};
        return minnow_image_convert(&frame, matrix, &options, Tensor::handleOf(tensor), picture);
    }
};

}  // namespace MINNOW_FORM
}  // namespace minnow
