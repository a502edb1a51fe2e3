#pragma once

#include <cstdint>

namespace minnow::impl::cpu {

/// Channel c of the pixel (x, y) is the byte at (y >> shift) * rowStride + (x >> shift) * step + c.
struct ImagePlane {
    const uint8_t* data;
    int32_t bytes;  ///< At least 4. Nothing past them is read.
    int32_t rowStride;
    int32_t step;
    int channels;
    int shift;
};

/// y[row, column, c] = clamp(mix[c] . (the planes' channels at the place), 0, 255) * gain[c] + offset[c], or padding[c]
/// if the place is outside the frame. The place is `matrix` times the middle of the tensor's pixel.
struct ImageJob {
    static constexpr int kChannels = 4;

    ImagePlane planes[3];
    int planeCount;
    int frameWidth;
    int frameHeight;
    float matrix[6];
    bool isBilinear;
    bool clamps;  ///< Outside the frame lies its edge. Else the padding.

    int channels;
    float mix[kChannels][kChannels + 1];  ///< The last is a constant.
    float gain[kChannels];
    float offset[kChannels];
    float padding[kChannels];

    void* y;
    int width;
    int height;
    bool isInterleaved;
    bool isBytes;  ///< Rounded, and held between `lowest` and 255 more. Else floats.
    float lowest;
};

}  // namespace minnow::impl::cpu
