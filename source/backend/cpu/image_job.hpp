// The contract of the image preprocessing microkernel (simd/image.cpp): an affine warp or resize, colour conversion and
// normalization in one pass. image/convert.cpp fills in an ImageJob for each frame.

#pragma once

#include <cstdint>

namespace minnow::impl::cpu {

/// One plane of a frame. Channel c of the pixel (x, y) is data[(y >> shift) * rowStride + (x >> shift) * step + c].
struct ImagePlane {
    const uint8_t* data;
    int32_t bytes;  ///< The plane has at least 4 bytes, and nothing past its end is read.
    int32_t rowStride;
    int32_t step;
    int channels;
    int shift;
};

/// One frame to convert. With `sample` as the planes' channels at `matrix` times the centre of the tensor's pixel:
///     y[row, column, c] = clamp(dot(mix[c], sample), 0, 255) * gain[c] + offset[c]
/// If that position is outside the frame, the result is padding[c].
struct ImageJob {
    static constexpr int kChannels = 4;

    ImagePlane planes[3];
    int planeCount;
    int frameWidth;
    int frameHeight;
    float matrix[6];
    bool isBilinear;
    bool clamps;  ///< If true, positions outside the frame take its edge pixels, and not the padding.

    int channels;
    float mix[kChannels][kChannels + 1];  ///< The last entry of each row is a constant term.
    float gain[kChannels];
    float offset[kChannels];
    float padding[kChannels];

    void* y;
    int width;
    int height;
    bool isInterleaved;
    /// If true, the output is rounded to 8 bits and clamped to [lowest, lowest + 255]. If false, it holds floats.
    bool isInt8;
    float lowest;
};

}  // namespace minnow::impl::cpu
