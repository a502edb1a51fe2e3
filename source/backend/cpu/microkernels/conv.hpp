// The contracts of the float microkernels for Conv and Pool, other than the GEMM: depthwise convolution and pools with
// vectors along the channels, planar convolution and row pools with vectors along the row, and Winograd's transforms.

#pragma once

#include "backend/cpu/microkernels.hpp"

namespace minnow::impl::cpu {

/// Consecutive pixels p of one output row of a depthwise convolution, over all channels c:
///     y[p * yStride + c] = postOps(sum_s sum_r sum_k w[s, r, k, c] *
///         x[s * sliceStride + r * rowStride + (left + p * stride + k * dilation) * pixelStride + c])
/// A pool takes the maximum or the sum, without weights. `x` is the window's first row inside the input. `slices` of
/// its slices are inside, and `rows` rows of each. Columns outside [0, width) are skipped.
struct WindowRow {
    const float* x;
    int64_t slices;
    int64_t sliceStride;
    int64_t rows;
    int64_t rowStride;
    int64_t width;
    int64_t pixelStride;
    int64_t left;  ///< The column at which the first window starts is negative in the padding.
    int64_t kernel;
    int64_t stride;
    int64_t dilation;
    /// The weights' order is [channel vector, kernel slice, kernel row, kernel column, lane]. The pointer is to the
    /// first kernel row that is inside the input.
    const float* weights;
    int64_t weightStride;  ///< The weights of successive channel vectors lie this far apart.
    int64_t kernelRows;    ///< A slice of the kernel has this many rows.
    float* y;
    int64_t yStride;
    int64_t pixels;
    int64_t channels;
    PostOps postOps;
};

/// Positions i of a few output channels o, in planes:
///     y[o * yStride + i] = postOps(sum_k weights[o * taps + k] * x[offsets[k] + i])
/// The post-ops take o as their column, and have no residual. The kernel rounds `count` up to whole vectors.
struct PlanarBlock {
    const float* x;
    const int64_t* offsets;
    int64_t taps;
    const float* weights;
    int64_t outputs;
    float* y;
    int64_t yStride;
    int64_t count;
    PostOps postOps;
};

/// Consecutive lines of a pool whose input pixels are adjacent in memory, and have fewer channels than a vector. For
/// each line the kernel reduces the window's rows, and pads the result u. It then reduces the window's columns:
///     y[(line * pixels + p) * yStride + c] = reduce_k u[(p * stride + k * dilation) * channels + c]
struct PoolLines {
    /// The rows of the input that one line reads.
    struct Line {
        int64_t offset;
        int64_t rows;
        float counted;  ///< An average counts this many rows.
    };

    const float* x;
    int64_t slices;
    int64_t sliceStride;
    const Line* lines;
    int64_t lineCount;
    int64_t rowStride;
    /// u has `length` floats. The `inside` floats from `first` on come from the input, and the others are padding.
    int64_t length;
    int64_t first;
    int64_t inside;
    int64_t kernel;
    int64_t stride;
    int64_t dilation;
    int64_t pixels;
    int64_t channels;
    /// An average divides by countedSlices * Line::counted * countedColumns[p * channels + c]. Other pools have null.
    const float* countedColumns;
    float countedSlices;
    float* y;
    int64_t yStride;
    float* scratch;  ///< It has room for twice `length` floats, and four vectors.
};

/// The same `count` pixels in two layouts: pixels[p * pixelStride + c] and planes[c * planeStride + p].
struct PlaneCopy {
    float* pixels;
    int64_t pixelStride;
    float* planes;
    int64_t planeStride;
    int64_t count;
    int64_t channels;
};

/// Horizontally adjacent Winograd tiles, each of `size` by `size` outputs, in the transformed domain. Channel c of
/// point p of tile t is points[p * pointStride + t * tileStride + c].
struct TileRun {
    int64_t size;  ///< The size is 2 for F(2,3) and 4 for F(4,3). A tile has (size + 2)^2 points.
    int64_t tiles;
    int64_t channels;
    float* points;
    int64_t pointStride;
    int64_t tileStride;
};

/// The input of a TileRun. Pixel (i, j) of tile t starts at rows[i] + columns[t * size + j]. It counts as 0 if its row
/// is null or its column is kOutside.
struct TileInput {
    static constexpr int64_t kOutside = INT64_MIN;

    const float* rows[6];
    const int64_t* columns;
};

/// Where a TileRun's outputs go. Only the first `rows` lines are written, and `pixels` pixels of each.
struct TileOutput {
    float* y[4];
    PostOps postOps[4];
    int64_t pixelStride;
    int64_t rows;
    int64_t pixels;
};

struct ConvKernels {
    void (*depthwise)(const WindowRow&);
    void (*maxPool)(const WindowRow&);
    void (*sumPool)(const WindowRow&);
    void (*maxPoolLines)(const PoolLines&);
    void (*sumPoolLines)(const PoolLines&);

    int64_t planarOutputs;  ///< A PlanarBlock has at most this many outputs.
    void (*planarConv)(const PlanarBlock&);
    void (*toPlanes)(const PlaneCopy&);
    void (*toPixels)(const PlaneCopy&);

    /// Applies Winograd's input transform. Returns a bit for each tile with an outlier: an input that is not finite, or
    /// so large that its rounding error would swamp the windows that do not hold it.
    uint64_t (*transformInput)(const TileRun&, const TileInput&);
    void (*transformOutput)(const TileRun&, const TileOutput&);
};

}  // namespace minnow::impl::cpu
