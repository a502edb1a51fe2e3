// The contracts of the microkernels that compare, sort, accumulate or compute indices: ArgReduce, TopK, Scan,
// PoolIndices, the offsets of Gather and Scatter, integer arithmetic and Casts. Their code is in indexing.cpp,
// top_k.cpp and cast.cpp of simd/.
//
// A key is an int32 that sorts as its float does. Both zeros have the same key, and so have all NaNs.

#pragma once

#include "backend/cpu/microkernels.hpp"

namespace minnow::impl::cpu {

/// One step of an ArgReduce. Where some x[r, c] beats keys[c], which starts as INT32_MIN, that takes the key of the
/// best one, and indices[c] becomes first + r.
struct ArgBlock {
    static constexpr int64_t kMaxColumns = 1024;

    FloatView x;
    int64_t first;
    int64_t rows;
    int64_t columns;
    bool largest;
    bool last;
    int32_t* keys;
    int64_t* indices;
};

/// One line of a TopK: y[i * yStride] is the r at which x[r * stride] has its i-th best value, for i < k.
struct TopKLine {
    /// The scratch has this many int32 for each element of the line, and for each of kSlack more.
    static constexpr int64_t kScratchPerElement = 4;
    static constexpr int64_t kSlack = 64;
    static constexpr int64_t kMaxSize = 1 << 30;

    const float* x;
    int64_t stride;
    int32_t size;
    int32_t k;
    bool largest;
    int64_t* y;
    int64_t yStride;
    int32_t* scratch;
};

/// One step of a Scan, down each column: totals[c] takes in x[r, c], and y[r, c] is then its value. x and y are both
/// contiguous along the rows if `isDown`, and along the columns otherwise.
struct ScanBlock {
    FloatView x;
    int64_t rows;
    int64_t columns;
    bool isDown;
    bool multiplies;
    double* totals;
    float* y;
    int64_t yStride;  ///< This is the stride of the axis that is not contiguous.
};

/// One tap of `count` windows: y[c] = index + c * indexStride wherever x[c * stride] is NaN or maxima[c *
/// maximaStride].
struct TapRow {
    const float* x;
    int64_t stride;
    const float* maxima;
    int64_t maximaStride;
    int64_t index;
    int64_t indexStride;
    int64_t count;
    int64_t* y;
};

/// A read-only matrix of int64, whose column stride is 0 or 1.
struct IntegerView {
    const int64_t* data;
    int64_t rowStride;
    int64_t columnStride;
};

/// A MapBlock of int64. All three arguments must be valid.
struct IntegerBlock {
    IntegerView arguments[3];
    int64_t* y;
    int64_t yStride;
    int64_t rows;
    int64_t columns;
};

/// The loops that cast contiguous elements, indexed by the source's type and then the target's, both in the order
/// float32, float16, bool, int32, int64. A pair that has none is null.
using CastTable = void (*[5][5])(const void* from, void* to, int64_t count);

struct IndexingKernels {
    static constexpr int64_t kPanelColumns = 32;

    void (*argReduce)(const ArgBlock&);
    void (*topK)(const TopKLine&);
    void (*scan)(const ScanBlock&);
    void (*markMaxima)(const TapRow&);
    /// Adds to offsets[i] `stride` times the position that indices[i] selects on an axis of this size. Returns false if
    /// an index is out of range.
    bool (*addOffsets)(const int64_t* indices, int64_t count, int64_t size, int64_t stride, int64_t* offsets);
    /// Applies a scalar function to signed integers. Returns false, and does nothing, if it has no loop for the
    /// function.
    bool (*mapIntegers)(Function, const IntegerBlock&);
    /// Adds the sum over k of a[k] * panel[k * kPanelColumns + c] to each y[c], and wraps.
    void (*addProducts)(const uint32_t* a, const uint32_t* panel, int64_t depth, int64_t columns, uint32_t* y);
    const CastTable& casts;
};

}  // namespace minnow::impl::cpu
