// The microkernels for Winograd's input and output transforms, F(2,3) and F(4,3), which ops/winograd.cpp calls. They
// apply the matrices of core/ops/winograd.hpp with common subexpressions factored out. kA and kB are interpolation
// points of F(4,3).

#include "core/ops/winograd.hpp"
#include "backend/cpu/simd/microkernel_table.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {
namespace {

constexpr float kA = 0.70710678F;
constexpr float kB = 1.41421356F;

MINNOW_INLINE void inputTransform(const Floats (&d)[4], Floats (&v)[4]) {
    v[0] = d[2] - d[0];
    v[1] = d[2] + d[1];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
}

MINNOW_INLINE void inputTransform(const Floats (&d)[6], Floats (&v)[6]) {
    const Floats evenA = d[4] - d[2] * 2;
    const Floats oddA = d[3] - d[1] * 2;
    const Floats evenB = d[4] - d[2] * 0.5F;
    const Floats oddB = d[3] - d[1] * 0.5F;
    v[0] = d[0] + d[4] - d[2] * 2.5F;
    v[1] = evenA + oddA * kA;
    v[2] = evenA - oddA * kA;
    v[3] = evenB + oddB * kB;
    v[4] = evenB - oddB * kB;
    v[5] = d[1] + d[5] - d[3] * 2.5F;
}

MINNOW_INLINE void outputTransform(const Floats (&m)[4], Floats (&y)[2]) {
    y[0] = m[0] + m[1] + m[2];
    y[1] = m[1] - m[2] + m[3];
}

MINNOW_INLINE void outputTransform(const Floats (&m)[6], Floats (&y)[4]) {
    const Floats evenA = m[1] + m[2];
    const Floats oddA = (m[1] - m[2]) * kA;
    const Floats evenB = m[3] + m[4];
    const Floats oddB = (m[3] - m[4]) * kB;
    y[0] = m[0] + evenA + evenB;
    y[1] = oddA + oddB;
    y[2] = evenA * 0.5F + evenB * 2;
    y[3] = m[5] + oddA * 0.5F + oddB * 2;
}

/// Applies a 2-D transform to read(i, j), first along the rows and then along the columns, and calls write(i, j,
/// value). It is the input transform if In equals Out, and otherwise the output transform.
template <int In, int Out, class Read, class Write>
MINNOW_INLINE void transform(Read read, Write write) {
    const auto once = [](const Floats(&from)[In], Floats(&to)[Out]) MINNOW_LAMBDA {
        if constexpr (In == Out) {
            inputTransform(from, to);
        } else {
            outputTransform(from, to);
        }
    };
    Floats half[In][Out];
    Floats from[In];
    MINNOW_UNROLL
    for (int i = 0; i < In; ++i) {
        MINNOW_UNROLL
        for (int j = 0; j < In; ++j) from[j] = read(i, j);
        once(from, half[i]);
    }
    MINNOW_UNROLL
    for (int j = 0; j < Out; ++j) {
        Floats to[Out];
        MINNOW_UNROLL
        for (int i = 0; i < In; ++i) from[i] = half[i][j];
        once(from, to);
        MINNOW_UNROLL
        for (int i = 0; i < Out; ++i) write(i, j, to[i]);
    }
}

MINNOW_INLINE float sumOfLanes(Floats x) {
    using Quarter = Vec<float, 4>;
    struct Quarters {
        Quarter each[kLanes / 4];
    };
    Quarter sum{};
    for (const Quarter quarter : __builtin_bit_cast(Quarters, x).each) sum += quarter;
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

/// Transforms one tile's input, and returns the sum of its squares. The rows of the points must have room for whole
/// vectors.
template <int Size, bool AtEdge>
float tileToPoints(const TileRun run, const TileInput input, int64_t tile) {
    constexpr int kSide = Size + 2;
    Floats squares[2] = {};
    const int64_t left = input.left + tile * Size;
    forEachVector(run.channels, [&](int64_t channel, auto lanes) MINNOW_LAMBDA {
        const float* x = input.x + input.top * input.rowStride + left * input.pixelStride + channel;
        float* points = run.points + tile * run.tileStride + channel;
        transform<kSide, kSide>(
            [&](int i, int j) MINNOW_LAMBDA {
                if (AtEdge && !(isWithin(input.top + i, input.height) && isWithin(left + j, input.width)))
                    return Floats{};
                const Floats value = lanes.load(x + i * input.rowStride + j * input.pixelStride);
                squares[j % 2] += value * value;
                return value;
            },
            [&](int i, int j, Floats value)
                MINNOW_LAMBDA { store(points + (i * kSide + j) * run.pointStride, value); });
    });
    return sumOfLanes(squares[0] + squares[1]);
}

/// Returns the minimum sum of squares among the tile's 3x3 windows that hold some input.
float quietestWindow(const TileRun& run, const TileInput& input, int64_t left) {
    float pixels[6][6];
    for (int64_t i = 0; i < run.size + 2; ++i) {
        for (int64_t j = 0; j < run.size + 2; ++j) {
            Floats squares{};
            if (isWithin(input.top + i, input.height) && isWithin(left + j, input.width)) {
                const float* x = input.x + (input.top + i) * input.rowStride + (left + j) * input.pixelStride;
                forEachVector(run.channels, [&](int64_t channel, auto lanes) MINNOW_LAMBDA {
                    squares += lanes.load(x + channel) * lanes.load(x + channel);
                });
            }
            pixels[i][j] = sumOfLanes(squares);
        }
    }
    float min = __builtin_inff();
    for (int64_t i = 0; i < minOf(run.size, input.height - input.top); ++i) {
        for (int64_t j = 0; j < minOf(run.size, input.width - left); ++j) {
            float window = 0;
            for (int tap = 0; tap < 9; ++tap) window += pixels[i + tap / 3][j + tap % 3];
            min = window < min ? window : min;
        }
    }
    return min;
}

template <int Size>
uint64_t tilesToPoints(const TileRun& run, const TileInput& input) {
    uint64_t outliers = 0;
    for (int64_t tile = 0, left = input.left; tile < run.tiles; ++tile, left += Size) {
        const bool isAtEdge =
            input.top < 0 || left < 0 || input.top + Size + 2 > input.height || left + Size + 2 > input.width;
        const float squares =
            isAtEdge ? tileToPoints<Size, true>(run, input, tile) : tileToPoints<Size, false>(run, input, tile);
        const bool fits =
            squares < kWinogradSafeEnergy || squares < kWinogradMaxEnergyRatio * quietestWindow(run, input, left);
        if (!fits) outliers |= uint64_t{1} << tile;
    }
    return outliers;
}

template <int Size>
void tilesFromPoints(const TileRun run, const TileOutput output) {
    constexpr int kSide = Size + 2;
    for (int64_t tile = 0, left = 0; tile < run.tiles; ++tile, left += Size) {
        forEachVector(run.channels, [&](int64_t channel, auto lanes) MINNOW_LAMBDA {
            const float* points = run.points + tile * run.tileStride + channel;
            transform<kSide, Size>([&](int i, int j)
                                       MINNOW_LAMBDA { return load(points + (i * kSide + j) * run.pointStride); },
                                   [&](int i, int j, Floats value) MINNOW_LAMBDA {
                                       if (i >= output.rows || left + j >= output.pixels) return;
                                       lanes.store(output.y[i] + (left + j) * output.pixelStride + channel,
                                                   ColumnPostOps(output.postOps[i], channel, lanes)(value, left + j));
                                   });
        });
    }
}

}  // namespace

uint64_t transformInput(const TileRun& run, const TileInput& input) {
    return (run.size == 2 ? tilesToPoints<2> : tilesToPoints<4>)(run, input);
}

void transformOutput(const TileRun& run, const TileOutput& output) {
    (run.size == 2 ? tilesFromPoints<2> : tilesFromPoints<4>)(run, output);
}

}  // namespace minnow::impl::cpu::MINNOW_ISA
