// The microkernels for planar convolution, whose vectors run along the row, and the transposes that take a
// few channels into planes and back. ops/planar.cpp calls them.

#include <utility>

#include "backend/cpu/simd/conv.hpp"
#include "backend/cpu/simd/gemm_tiles.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {
namespace {

/// Computes Vectors vectors of each output, from the position `first` on.
template <int Outputs, int Vectors>
[[gnu::noinline]] void planarTile(const PlanarBlock& block, int64_t first) {
    Floats acc[Outputs][Vectors] = {};
    const auto each = [&](auto body) MINNOW_LAMBDA {
        MINNOW_UNROLL
        for (int o = 0; o < Outputs; ++o) {
            MINNOW_UNROLL
            for (int v = 0; v < Vectors; ++v) body(o, v, acc[o][v]);
        }
    };
    const float* weights[Outputs];
    MINNOW_UNROLL
    for (int o = 0; o < Outputs; ++o) weights[o] = opaque(block.weights + o * block.taps);
    const float* const start = block.x + first;
    for (int64_t k = 0; k < block.taps; ++k) {
        const float* from = opaque(start + block.offsets[k]);
        Floats x[Vectors];
        MINNOW_UNROLL
        for (int v = 0; v < Vectors; ++v) x[v] = load(from + v * kLanes);
        each([&](int o, int v, Floats& sum) MINNOW_LAMBDA { sum += x[v] * weights[o][k]; });
    }
    const PostOps& postOps = block.postOps;
    if (postOps.bias) each([&](int o, int /*v*/, Floats& sum) MINNOW_LAMBDA { sum += postOps.bias[o]; });
    if (postOps.slopes) {
        each([&](int o, int /*v*/, Floats& sum)
                 MINNOW_LAMBDA { sum = sum < 0 ? sum * postOps.slopes[o * postOps.slopeStep] : sum; });
    }
    if (postOps.low != -__builtin_inff())
        each([&](int /*o*/, int /*v*/, Floats& sum) MINNOW_LAMBDA { sum = atLeast(sum, splat(postOps.low)); });
    if (postOps.high != __builtin_inff())
        each([&](int /*o*/, int /*v*/, Floats& sum) MINNOW_LAMBDA { sum = atMost(sum, splat(postOps.high)); });
    float* const y = block.y + first;
    const int64_t yStride = block.yStride;
    each([&](int o, int v, Floats& sum) MINNOW_LAMBDA { store(y + o * yStride + v * kLanes, sum); });
}

template <int Outputs>
void planarTiles(const PlanarBlock& block) {
    if constexpr (Outputs > 1) {
        if (block.outputs < Outputs) return planarTiles<Outputs - 1>(block);
    }
    // The registers hold the accumulators, a row of inputs and one weight.
    constexpr int kVectors = minOf((kRegisters - 1) / (Outputs + 1), 8);
    constexpr int64_t kWidth = kVectors * kLanes;
    const int64_t count = (block.count + kLanes - 1) / kLanes * kLanes;
    int64_t first = 0;
    for (; first + kWidth <= count; first += kWidth) planarTile<Outputs, kVectors>(block, first);
    // One vector of a few outputs is bound by latency, so then a last whole tile overlaps the one before it.
    if (Outputs < kVectors && first > 0 && first < count) return planarTile<Outputs, kVectors>(block, count - kWidth);
    if constexpr (Outputs >= kVectors) {
        for (; first + 2 * kLanes <= count; first += 2 * kLanes) planarTile<Outputs, 2>(block, first);
    }
    for (; first < count; first += kLanes) planarTile<Outputs, 1>(block, first);
}

template <int N>
using Span = Vec<float, N>;

/// Returns a vector whose groups of four lanes come from places that lie `stride` apart.
template <int N>
MINNOW_INLINE Span<N> loadQuads(const float* from, int64_t stride) {
    if constexpr (N == 4) {
        return loadAs<Span<4>>(from);
    } else {
        return [&]<int... I>(std::integer_sequence<int, I...>) MINNOW_LAMBDA {
            return __builtin_shufflevector(loadQuads<N / 2>(from, stride),
                                           loadQuads<N / 2>(from + N / 8 * stride, stride), I...);
        }(std::make_integer_sequence<int, N>());
    }
}

template <int N>
MINNOW_INLINE void storeQuads(float* to, int64_t stride, Span<N> x) {
    if constexpr (N == 4) {
        __builtin_memcpy(to, &x, sizeof x);
    } else {
        [&]<int... I>(std::integer_sequence<int, I...>) MINNOW_LAMBDA {
            storeQuads<N / 2>(to, stride, __builtin_shufflevector(x, x, I...));
            storeQuads<N / 2>(to + N / 8 * stride, stride, __builtin_shufflevector(x, x, (N / 2 + I)...));
        }(std::make_integer_sequence<int, N / 2>());
    }
}

/// Transposes each 4x4 matrix that a group of four lanes of the four vectors makes.
template <int N>
MINNOW_INLINE void transposeQuads(Span<N> (&x)[4]) {
    const auto zip = [&]<int... I>(std::integer_sequence<int, I...>) MINNOW_LAMBDA {
        const Span<N> a = x[0];
        const Span<N> b = x[1];
        x[0] = __builtin_shufflevector(a, x[2], (I / 4 * 4 + I % 4 / 2 + I % 2 * N)...);
        x[1] = __builtin_shufflevector(a, x[2], (I / 4 * 4 + I % 4 / 2 + I % 2 * N + 2)...);
        x[2] = __builtin_shufflevector(b, x[3], (I / 4 * 4 + I % 4 / 2 + I % 2 * N)...);
        x[3] = __builtin_shufflevector(b, x[3], (I / 4 * 4 + I % 4 / 2 + I % 2 * N + 2)...);
    };
    zip(std::make_integer_sequence<int, N>());
    zip(std::make_integer_sequence<int, N>());
}

/// Copies in blocks of N pixels by four channels. The last block on each axis overlaps the one before it.
template <bool ToPlanes, int N>
void copyQuads(const PlaneCopy copy) {
    for (int64_t p = 0; p < copy.count; p += N) {
        const int64_t pixel = minOf(p, copy.count - N);
        for (int64_t c = 0; c < copy.channels; c += 4) {
            const int64_t channel = minOf(c, copy.channels - 4);
            float* pixels = copy.pixels + pixel * copy.pixelStride + channel;
            float* planes = copy.planes + channel * copy.planeStride + pixel;
            Span<N> x[4];
            MINNOW_UNROLL
            for (int i = 0; i < 4; ++i) {
                x[i] = ToPlanes ? loadQuads<N>(pixels + i * copy.pixelStride, 4 * copy.pixelStride)
                                : loadAs<Span<N>>(planes + i * copy.planeStride);
            }
            transposeQuads<N>(x);
            MINNOW_UNROLL
            for (int i = 0; i < 4; ++i) {
                const Span<N> value = x[i];
                if (ToPlanes) __builtin_memcpy(planes + i * copy.planeStride, &value, sizeof value);
                if (!ToPlanes) storeQuads<N>(pixels + i * copy.pixelStride, 4 * copy.pixelStride, value);
            }
        }
    }
}

/// Returns vector J of the transpose of a matrix of Rows rows that the vectors `x` hold in row-major order.
template <int Rows, int J, int N, int Count, int... Lane>
MINNOW_INLINE Span<N> transposedPart(const Span<N> (&x)[Count], std::integer_sequence<int, Lane...> /*lanes*/) {
    constexpr auto kSource = [](int lane) {
        return (J * N + lane) % Rows * (Count * N / Rows) + (J * N + lane) / Rows;
    };
    const Span<N> two = __builtin_shufflevector(x[0], x[Count > 1 ? 1 : 0], (kSource(Lane) % (2 * N))...);
    return __builtin_shufflevector(two, x[Count - 1], (kSource(Lane) < 2 * N ? Lane : kSource(Lane) - N)...);
}

/// Copies pixels of fewer than four channels, N at a time. Returns false unless they have that many and are adjacent.
template <bool ToPlanes, int N, int... C>
bool tryAdjacent(const PlaneCopy copy) {
    constexpr int kChannels = sizeof...(C);
    if (copy.channels != kChannels || copy.pixelStride != kChannels) return false;
    for (int64_t p = 0; p < copy.count; p += N) {
        const int64_t pixel = minOf(p, copy.count - N);
        float* const planes[] = {copy.planes + C * copy.planeStride + pixel...};
        float* const pixels[] = {copy.pixels + pixel * kChannels + C * N...};
        const Span<N> x[] = {loadAs<Span<N>>((ToPlanes ? pixels : planes)[C])...};
        const Span<N> y[] = {
            transposedPart<ToPlanes ? N : kChannels, C, N>(x, std::make_integer_sequence<int, N>())...};
        (__builtin_memcpy((ToPlanes ? planes : pixels)[C], &y[C], sizeof y[C]), ...);
    }
    return true;
}

/// Copies with the widest vectors that the pixels fill.
template <bool ToPlanes, int N = kLanes>
void copyPlanes(const PlaneCopy& copy) {
    if constexpr (N > 4) {
        if (copy.count < N) return copyPlanes<ToPlanes, 4>(copy);
    }
    if (copy.count >= N) {
        if (copy.channels >= 4) return copyQuads<ToPlanes, N>(copy);
        if (tryAdjacent<ToPlanes, N, 0>(copy) || tryAdjacent<ToPlanes, N, 0, 1>(copy) ||
            tryAdjacent<ToPlanes, N, 0, 1, 2>(copy))
            return;
    }
    for (int64_t c = 0; c < copy.channels; ++c) {
        float* plane = copy.planes + c * copy.planeStride;
        float* pixel = copy.pixels + c;
        _Pragma("GCC unroll 1") for (int64_t p = 0; p < copy.count; ++p, pixel += copy.pixelStride) {
            (ToPlanes ? plane[p] : *pixel) = ToPlanes ? *pixel : plane[p];
        }
    }
}

}  // namespace

void planarConv(const PlanarBlock& block) { planarTiles<kPlanarOutputs>(block); }
void toPlanes(const PlaneCopy& copy) { copyPlanes<true>(copy); }
void toPixels(const PlaneCopy& copy) { copyPlanes<false>(copy); }

}  // namespace minnow::impl::cpu::MINNOW_ISA
