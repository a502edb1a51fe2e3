// The contracts of the microkernels that move elements of any type: transposes, copies by a table of offsets, and the
// casts between floats and bytes with which images enter and leave a model. simd/copy.cpp has their code.

#pragma once

#include "backend/cpu/microkernels.hpp"

namespace minnow::impl::cpu {

/// One strided copy, of elements that have 1, 2, 4 or 8 bytes. `x` and `y` do not overlap.
///     y[r * yStride + c] = x[r * rowStride + c * columnStride]
struct CopyBlock {
    const void* x;
    int64_t rowStride;
    int64_t columnStride;
    void* y;
    int64_t yStride;
    int64_t rows;
    int64_t columns;
    int64_t elementBytes;
};

/// A run of a TableBlock has one element, or else at least this many bytes.
constexpr int64_t kMinRunBytes = 16;

/// One copy of `count` runs of adjacent elements, from the places that a table gives.
///     y[i * run + c] = x[offsets[i] + c]
struct TableBlock {
    const void* x;
    /// The kernel may read any element between an offset and this one, and so load neighbours as whole vectors.
    int64_t lastOffset;
    const int32_t* offsets;
    void* y;
    int64_t count;
    int64_t run;
    int64_t elementBytes;
};

struct CopyKernels {
    void (*strided)(const CopyBlock&);
    void (*byTable)(const TableBlock&);
    /// These two cast between uint8 and float32. As in any Cast, a float is truncated and then wraps around.
    void (*bytesToFloats)(const uint8_t* x, float* y, int64_t count);
    void (*floatsToBytes)(const float* x, uint8_t* y, int64_t count);
};

}  // namespace minnow::impl::cpu
