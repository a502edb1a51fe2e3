#pragma once

#include <cstdint>

#include "core/ops/scalar.hpp"

// The inner loops, which simd/ builds once for each instruction set. Only plain structs cross this line, so that no
// inline function is compiled for two instruction sets. Strides and offsets count floats.

namespace minnow::impl::cpu {

/// The start of an epilogue, done in registers: y = clamp(y + bias[column] + residual[row, column]). NaN stays NaN.
struct Tail {
    const float* bias = nullptr;
    const float* residual = nullptr;
    int64_t residualStride = 0;
    float low = -__builtin_inff();
    float high = __builtin_inff();
};

/// Part of the inner dimension of a product: `length` floats that lie `offset` after the start of each row.
struct Run {
    int64_t offset;
    int64_t length;
};

/// y[r, c] (+)= the sum, over each k of the runs, of a[rowOffsets[r] + k] * b[k, c].
struct GemmBlock {
    const float* a;
    const int64_t* rowOffsets;
    int64_t rows;
    const Run* runs;
    int64_t runCount;
    const float* b;  ///< One panel: `columns` rounded up to whole vectors, for each k.
    int64_t columns;
    float* y;
    int64_t yStride;
    bool accumulate;
    Tail tail;
    const float* nextB;  ///< What to bring into the cache meanwhile: as much as `b` has.
};

/// Products of 16-bit floats. Two neighbours in k make one word, which GemmBlock counts as one float.
struct Narrow {
    void (*convert)(const float* from, uint16_t* to, int64_t count);
    void (*gemm)(const GemmBlock&);
    bool isHalf;  ///< The factors and the sums of one call are fp16. Else the factors are bfloat16, and the sums fp32.
};

/// Neighbouring tiles of a picture, each `size` outputs square, on their way into Winograd's products. Point p of tile
/// t is the row at points + p * pointStride + t * tileStride.
struct TileRun {
    int64_t size;  ///< 2 or 4. A tile has (size + 2)^2 points.
    int64_t tiles;
    int64_t channels;
    float* points;
    int64_t pointStride;
    int64_t tileStride;
};

/// What the tiles read: the first starts at (top, left), and what lies outside the picture is 0.
struct TileInput {
    const float* x;
    int64_t rowStride;
    int64_t pixelStride;
    int64_t height;
    int64_t width;
    int64_t top;
    int64_t left;
};

/// Where the tiles go: the first `rows` lines of `pixels` each.
struct TileOutput {
    float* y[4];
    Tail tails[4];
    int64_t pixelStride;
    int64_t rows;
    int64_t pixels;
};

/// A stretch of one output row of a depthwise convolution or a pool, over all channels. `x` is the first input row
/// under the window, and `rows` of them are inside the picture.
struct WindowRow {
    const float* x;
    int64_t rows;
    int64_t rowStride;
    int64_t width;
    int64_t pixelStride;
    int64_t left;  ///< Where the first window starts: negative in the padding.
    int64_t kernel;
    int64_t stride;
    int64_t dilation;
    const float* weights;  ///< [channel vector, kernel row, kernel column, lane], from the first row inside.
    int64_t weightStride;  ///< Between channel vectors.
    float* y;
    int64_t yStride;
    int64_t pixels;
    int64_t channels;
    Tail tail;
};

/// A matrix with any strides.
struct Source {
    const float* data = nullptr;
    int64_t rowStride = 0;
    int64_t columnStride = 0;
};

/// y[r, c] = f(a[r, c], b[r, c], c[r, c]). y may be one of the arguments.
struct MapBlock {
    Source arguments[3];
    float* y;
    int64_t yStride;
    int64_t rows;
    int64_t columns;
};

/// y[c] = f(y[c], f over r of x[r, c]).
struct FoldBlock {
    Source x;
    float* y;
    int64_t rows;
    int64_t columns;
    float start;
};

struct Microkernels {
    const char* name;
    int64_t lanes;
    int64_t panelVectors;  ///< The most vectors in a row of a panel.
    void (*gemm)(const GemmBlock&);
    void (*depthwise)(const WindowRow&);
    void (*maxPool)(const WindowRow&);
    void (*sumPool)(const WindowRow&);
    /// Column strides must be 0 or 1.
    void (*map)(Function, const MapBlock&);
    /// The first argument, under any strides.
    void (*copy)(const MapBlock&);
    /// For Add, Mul, Min, Max and LogAddExp.
    void (*fold)(Function, const FoldBlock&);
    void (*toPoints)(const TileRun&, const TileInput&);
    void (*fromPoints)(const TileRun&, const TileOutput&);
    /// Does nothing but multiply and add, as fast as the core can. Returns how many operations that was.
    double (*spin)(int64_t rounds);
    const Narrow* narrow = nullptr;
};

namespace avx512_bf16 {
extern const Narrow kNarrow;
}
namespace neon_fp16 {
extern const Narrow kNarrow;
}
namespace baseline {
extern const Microkernels kMicrokernels;
}
namespace avx2 {
extern const Microkernels kMicrokernels;
}
namespace avx512 {
extern const Microkernels kMicrokernels;
}

}  // namespace minnow::impl::cpu
