#pragma once

#include <cstddef>
#include <cstdint>

#include "core/ops/scalar.hpp"
#include "core/tensor/quant_params.hpp"

// The inner loops, which simd/ builds once for each instruction set. Only plain structs cross this line, so that no
// inline function is compiled for two instruction sets. Strides and offsets count elements.

namespace minnow::impl::cpu {

/// The start of an epilogue, done in registers: y = clamp(y + bias[column] + residual[row, column]). NaN stays NaN.
struct PostOps {
    const float* bias = nullptr;
    const float* residual = nullptr;
    int64_t residualStride = 0;
    float low = -__builtin_inff();
    float high = __builtin_inff();
    // In place of the clamp, the float kernels may multiply what is negative by slopes[column * slopeStep]. The step is
    // 0 or 1.
    const float* slopes = nullptr;
    int64_t slopeStep = 0;
    // Only the int8 kernels take an int8 residual, or give int8. A scale of 0 means that there are floats instead.
    const uint8_t* residualInt8 = nullptr;
    QuantParams residualQuant{};
    QuantParams quant{};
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
    PostOps postOps;
    const float* nextB;  ///< What to bring into the cache meanwhile: as much as `b` has.
};

/// Products of 16-bit floats. Two neighbours in k make one word, which GemmBlock counts as one float.
struct HalfKernels {
    void (*convert)(const float* from, uint16_t* to, int64_t count);
    void (*gemm)(const GemmBlock&);
    bool isFp16;  ///< The factors and the sums of one call are fp16. Else the factors are bfloat16, and the sums fp32.
};

/// One panel of weights that stay packed. Each block of rows has a scale for each of `width` columns, then the code
/// that is 0 in each, and then its codes. Those lie in words: one for each column, with as many rows as fit, the first
/// in the low bits. Codes of 16 bits are float16, and lie row by row.
struct QuantizedPanel {
    const std::byte* data;
    int64_t width;
    int64_t bits;
    int64_t block;       ///< A multiple of 8.
    int64_t scaleBytes;  ///< 2 for float16, else 4.
};

/// Eight activations, each scaled to suit the place of its code in a word, and their sum.
constexpr int64_t kPrescaledPerEight = 9;

/// The start of a panel of signed bytes has, for each of its columns in turn: the sum of its bytes, as an int32; its
/// scale; and its zero point, as an int32. The bytes follow as [k / unit, column, k % unit].
constexpr int64_t kColumnHeaderBytes = 12;

/// Where the sums of an integer kernel go, and how they become floats on their way into the tail.
struct Requantization {
    QuantParams input;
    std::byte* y;
    int64_t yStride;
    PostOps postOps;
    const float* rowScales = nullptr;  ///< A further factor for each row.
    const float* rowSums = nullptr;    ///< Of input - zero. Null if the zero points of the panel are 0.
};

/// A GemmBlock of unsigned bytes by signed ones. The runs are whole units.
struct Int8GemmBlock {
    const uint8_t* a;
    const int64_t* rowOffsets;
    int64_t rows;
    const Run* runs;
    int64_t runCount;
    const std::byte* b;
    int64_t columns;
    Requantization results;
    const std::byte* nextB;
};

/// A stretch of one output row of a window over bytes, which are read in whole vectors, past the last channel.
struct Int8WindowRow {
    /// Where the taps of the first window lie.
    struct Axis {
        int64_t start;  ///< Negative in the padding.
        int64_t size;
        int64_t step;
        int64_t kernel;
        int64_t dilation;
    };
    /// So many rows of the window share a word of weights.
    static constexpr int64_t kRowsInWord = 3;

    const uint8_t* x;  ///< The picture.
    Axis down;
    Axis across;
    int64_t stride;
    /// A panel of four vectors for each so many channels, with a unit of 4: [term, band of rows, kernel column]. A
    /// weight is the sum of its terms.
    const std::byte* weights;
    int64_t panelBytes;
    int64_t terms;
    int64_t pixels;
    int64_t channels;
    Requantization results;
};

/// Rows of bytes on a grid, or of floats.
struct Int8Rows {
    void* data;
    int64_t rowStride;
    QuantParams quant;
};

/// y = clamp(a + b), or of a * b. The result is in bytes.
struct Int8Block {
    Int8Rows y;
    int64_t rows;
    int64_t columns;
    Int8Rows a;
    Int8Rows b{};
    bool multiplies = false;
    float low = -__builtin_inff();
    float high = __builtin_inff();
};

/// The kernels that gain from a dot product of bytes. No sum is ever narrower than 32 bits.
struct Int8DotKernels {
    int64_t unit;  ///< The neighbours in k that one instruction takes.
    int64_t panelVectors;
    void (*multiply)(const Int8GemmBlock&);
    void (*depthwise)(const Int8WindowRow&);
};

/// The other kernels on bytes.
struct Int8Kernels {
    /// These three take a to y.
    void (*quantize)(const Int8Block&);
    void (*dequantize)(const Int8Block&);
    void (*lookUp)(const Int8Block&, const uint8_t* table);
    void (*combine)(const Int8Block&);
    /// Rounds a row to bytes round 128, and returns their scale.
    float (*quantizeRow)(const float* x, int64_t count, uint8_t* y);
    /// Writes b - 128 as a panel, and its sums. b[k, c] is at k * rowStride + c * columnStride.
    void (*pack)(const uint8_t* b, int64_t rowStride, int64_t columnStride, int64_t depth, int64_t columns,
                 int64_t width, int64_t unit, std::byte* panel);
    void (*maxPool)(const Int8WindowRow&);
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
    PostOps postOps[4];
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
    PostOps postOps;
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

struct ImageJob;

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
    /// Returns a bit for each tile that the transform cannot serve: one of its inputs is not finite, or so large that
    /// its rounding error would swamp the windows without it.
    uint64_t (*transformInput)(const TileRun&, const TileInput&);
    void (*transformOutput)(const TileRun&, const TileOutput&);
    /// Does nothing but multiply and add, as fast as the core can. Returns how many operations that was.
    double (*spin)(int64_t rounds);
    /// Writes the rows [first, end) as a panel of floats. Both are multiples of 8.
    void (*expand)(const QuantizedPanel&, int64_t first, int64_t end, float* to);
    /// Writes kPrescaledPerEight floats for each eight of a row.
    void (*prescaleRow)(const QuantizedPanel&, const float* row, int64_t depth, float* to);
    /// For one row of such factors, and one run that has its depth. It takes `b` for the panel's.
    void (*quantizedGemv)(const QuantizedPanel&, const GemmBlock&);
    void (*convertImage)(const ImageJob&);
    const Int8Kernels* int8;
    const Int8DotKernels* int8Dot;
    const HalfKernels* half = nullptr;
};

namespace avx512_vnni {
extern const Int8DotKernels kInt8DotKernels;
}
namespace neon_dot {
extern const Int8DotKernels kInt8DotKernels;
}
namespace neon_i8mm {
extern const Int8DotKernels kInt8DotKernels;
}
namespace avx512_bf16 {
extern const HalfKernels kHalfKernels;
}
namespace neon_fp16 {
extern const HalfKernels kHalfKernels;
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
