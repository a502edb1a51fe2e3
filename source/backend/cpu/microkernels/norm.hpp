// The contracts of the microkernels for the norms and Softmax. Each works on the lines of a block, which are either its
// rows or its columns, so any axis in memory can be the one that is reduced.

#pragma once

#include "backend/cpu/microkernels.hpp"

namespace minnow::impl::cpu {

/// The matrices x and y, which have contiguous rows and may be the same.
struct LineBlock {
    const float* x;
    int64_t xStride;
    float* y;
    int64_t yStride;
    int64_t rows;
    int64_t columns;
    bool linesAreRows;
};

/// The post-ops of a norm: y[r, c] = clamp(normalized[r, c] * scale[r, c] + bias[r, c], low, high). The column strides
/// must be 0 or 1.
struct Affine {
    FloatView scale;
    FloatView bias;
    float low;
    float high;
};

/// Without `centers`, a line's mean counts as 0. Arrays with an element for each line are padded to whole vectors.
struct NormKernels {
    /// Computes the softmax of each line, or its logarithm.
    void (*softmax)(const LineBlock&, bool isLog);
    /// Normalizes each line as (x - mean) / sqrt(variance + epsilon).
    void (*normalize)(const LineBlock&, bool centers, float epsilon, const Affine&);
    /// Adds the sum of each line to sums[line], and that of its squares to squares[line]. They come from the line's
    /// mean and variance, so a large mean costs no accuracy.
    void (*addMoments)(const LineBlock&, bool centers, double* sums, double* squares);
    /// Normalizes each line as (x - means[line]) * factors[line].
    void (*standardize)(const LineBlock&, const float* means, const float* factors, const Affine&);
};

}  // namespace minnow::impl::cpu
