// The contracts of the microkernels behind Resize, GridSample and RoiAlign. All three come down to weighted sums of
// taps, whose offsets and weights lie in tables. simd/resample.cpp has their code.

#pragma once

#include "backend/cpu/microkernels.hpp"
#include "core/ops/fast_ops.hpp"

namespace minnow::impl::cpu {

/// The taps of consecutive points. Tap k of point i is at the index k * stride + i of both arrays.
struct TapTable {
    int32_t* offsets;
    float* weights;
    int64_t taps;
    int64_t stride;
};

/// One interpolation of `points` points, each of which has `channels` adjacent floats.
///     y[i * channels + c] = sum_k weights[k, i] * x[offsets[k, i] + c]
struct TapBlock {
    const float* x;
    TapTable table;
    float* y;
    int64_t points;
    int64_t channels;
    /// The kernel may read any float between an offset and this one, and so load neighbours as whole vectors.
    int64_t lastOffset = INT32_MIN;
};

/// One spatial axis of a GridSample's input, and where some points lie on it.
struct GridAxis {
    const float* coordinates;  ///< They run from -1 to 1, and are read in whole vectors.
    int32_t size;
    int32_t stride;
    int32_t taps;  ///< Nearest, linear and cubic interpolation have 1, 2 and 4 taps.
    Rounding rounding;
    Border border;
    bool alignsCorners;
};

struct ResampleKernels {
    void (*interpolate)(const TapBlock&);
    /// Splits each tap of the table into the axis's taps, whose offsets it adds and whose weights it multiplies in. A
    /// table with no taps gets just those of the axis. The table's stride is a whole number of vectors.
    void (*addGridAxis)(const GridAxis&, int64_t points, TapTable&);
};

}  // namespace minnow::impl::cpu
