// The microkernels for Winograd's input and output transforms, F(2,3) and F(4,3), which ops/winograd.cpp calls. They
// apply the matrices of core/ops/winograd.hpp with common subexpressions factored out. kA and kB are interpolation
// points of F(4,3).

#include "core/ops/winograd.hpp"
#include "backend/cpu/simd/conv.hpp"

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

MINNOW_INLINE bool isInside(const float* row, int64_t column) { return row && column != TileInput::kOutside; }

/// Transforms one tile's input, and returns the sum of its squares. The rows of the points must have room for whole
/// vectors.
template <int Size, bool AtEdge>
float tileToPoints(const TileRun run, const TileInput& input, int64_t tile) {
    constexpr int kSide = Size + 2;
    Floats squares[2] = {};
    const int64_t* columns = input.columns + tile * Size;
    forEachVector(run.channels, [&](int64_t channel, auto lanes) MINNOW_LAMBDA {
        float* points = run.points + tile * run.tileStride + channel;
        transform<kSide, kSide>(
            [&](int i, int j) MINNOW_LAMBDA {
                if (AtEdge && !isInside(input.rows[i], columns[j])) return Floats{};
                const Floats value = lanes.load(input.rows[i] + channel + columns[j]);
                squares[j % 2] += value * value;
                return value;
            },
            [&](int i, int j, Floats value)
                MINNOW_LAMBDA { store(points + (i * kSide + j) * run.pointStride, value); });
    });
    return sumOfLanes(squares[0] + squares[1]);
}

/// Returns the minimum sum of squares among the tile's 3x3 windows that hold some input.
float quietestWindow(const TileRun& run, const TileInput& input, int64_t tile) {
    const int64_t* columns = input.columns + tile * run.size;
    float pixels[6][6];
    for (int64_t i = 0; i < run.size + 2; ++i) {
        for (int64_t j = 0; j < run.size + 2; ++j) {
            Floats squares{};
            if (isInside(input.rows[i], columns[j])) {
                const float* x = input.rows[i] + columns[j];
                forEachVector(run.channels, [&](int64_t channel, auto lanes) MINNOW_LAMBDA {
                    squares += lanes.load(x + channel) * lanes.load(x + channel);
                });
            }
            pixels[i][j] = sumOfLanes(squares);
        }
    }
    float min = __builtin_inff();
    for (int64_t i = 0; i < run.size; ++i) {
        for (int64_t j = 0; j < run.size; ++j) {
            float window = 0;
            bool holdsInput = false;
            for (int tap = 0; tap < 9; ++tap) {
                window += pixels[i + tap / 3][j + tap % 3];
                holdsInput |= isInside(input.rows[i + tap / 3], columns[j + tap % 3]);
            }
            min = holdsInput && window < min ? window : min;
        }
    }
    return min;
}

template <int Size>
uint64_t tilesToPoints(const TileRun& run, const TileInput& input) {
    uint64_t outliers = 0;
    for (int64_t tile = 0; tile < run.tiles; ++tile) {
        const int64_t* columns = input.columns + tile * Size;
        const bool isAtEdge =
            !isInside(input.rows[0], columns[0]) || !isInside(input.rows[Size + 1], columns[Size + 1]);
        const float squares =
            isAtEdge ? tileToPoints<Size, true>(run, input, tile) : tileToPoints<Size, false>(run, input, tile);
        const bool fits =
            squares < kWinogradSafeEnergy || squares < kWinogradMaxEnergyRatio * quietestWindow(run, input, tile);
        if (!fits) outliers |= uint64_t{1} << tile;
    }
    return outliers;
}

template <int Size, bool AtEdge>
void tileFromPoints(const TileRun run, const TileOutput& output, int64_t tile) {
    constexpr int kSide = Size + 2;
    const int64_t left = tile * Size;
    const int64_t pixelStride = output.pixelStride;
    const PostOps& postOps = output.postOps[0];
    forEachVector(run.channels, [&](int64_t channel, auto lanes) MINNOW_LAMBDA {
        const float* points = run.points + tile * run.tileStride + channel;
        const Floats bias = postOps.bias ? lanes.load(postOps.bias + channel) : splat(-0.0F);
        Floats y[Size][Size];
        transform<kSide, Size>([&](int i, int j)
                                   MINNOW_LAMBDA { return load(points + (i * kSide + j) * run.pointStride); },
                               [&](int i, int j, Floats value) MINNOW_LAMBDA { y[i][j] = value + bias; });
        const auto each = [&](auto body) MINNOW_LAMBDA {
            MINNOW_UNROLL
            for (int at = 0; at < Size * Size; ++at) body(at / Size, left + at % Size, y[at / Size][at % Size]);
        };
        const auto exists = [&](int i, int64_t pixel)
                                MINNOW_LAMBDA { return !AtEdge || (i < output.rows && pixel < output.pixels); };
        if (postOps.residual) {
            each([&](int i, int64_t pixel, Floats& value) MINNOW_LAMBDA {
                if (exists(i, pixel))
                    value += lanes.load(output.postOps[i].residual + pixel * postOps.residualStride + channel);
            });
        }
        if (postOps.slopes) {
            const Floats slopes =
                postOps.slopeStep == 0 ? splat(*postOps.slopes) : lanes.load(postOps.slopes + channel);
            each([&](int, int64_t, Floats& value) MINNOW_LAMBDA { value = value < 0 ? value * slopes : value; });
        }
        if (postOps.low != -__builtin_inff())
            each([&](int, int64_t, Floats& value) MINNOW_LAMBDA { value = atLeast(value, splat(postOps.low)); });
        if (postOps.high != __builtin_inff())
            each([&](int, int64_t, Floats& value) MINNOW_LAMBDA { value = atMost(value, splat(postOps.high)); });
        each([&](int i, int64_t pixel, Floats& value) MINNOW_LAMBDA {
            if (exists(i, pixel)) lanes.store(output.y[i] + pixel * pixelStride + channel, value);
        });
    });
}

template <int Size>
void tilesFromPoints(const TileRun& run, const TileOutput& output) {
    for (int64_t tile = 0; tile < run.tiles; ++tile) {
        const bool isAtEdge = output.rows < Size || (tile + 1) * Size > output.pixels;
        (isAtEdge ? tileFromPoints<Size, true> : tileFromPoints<Size, false>)(run, output, tile);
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
