// The register-tiled GEMM microkernel, shared by fp32, half precision and int8. panel() is its entry point.
// `Math` supplies the arithmetic: the accumulator type Acc, broadcast(a), multiplyAdd(acc, a, b), and total(acc), which
// gives floats. The int8 GEMM has another kind of block, and overloads tile() for it.

#pragma once

#include "backend/cpu/simd/microkernel_table.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {

/// Returns the maximum number of rows in a tile. Its accumulators, a row of b and the values of a must fit the vector
/// registers, and each row also takes an address register.
constexpr int tileRows(int vectors) {
#if defined(__aarch64__)
    return minOf((kRegisters - vectors - 2) / (vectors + 1), 8);
#else
    return minOf((kRegisters - vectors - 1) / vectors, 10);
#endif
}

template <class Math, int Vectors>
constexpr int kTileRows = tileRows(Vectors);

/// Hides a value's origin from the optimizer. Otherwise GCC keeps everything that it can derive from the value in
/// registers from tile to tile, and spills those of the inner loop instead.
template <class T>
MINNOW_INLINE T opaque(T value) {
    asm volatile("" : "+r"(value));
    return value;
}

/// A cursor that prefetches the next panel in even steps, one for each k of each tile.
struct Prefetch {
    const char* next;
    int64_t step;
};

/// Calls body(r, v, lanes) for each vector of a tile.
template <int Rows, int Vectors, class Last, class Body>
MINNOW_INLINE void forEachOfTile(Last last, Body body) {
    MINNOW_UNROLL
    for (int r = 0; r < Rows; ++r) {
        MINNOW_UNROLL
        for (int v = 0; v < Vectors - 1; ++v) body(r, v, AllLanes());
        body(r, Vectors - 1, last);
    }
}

template <int Rows, int Vectors, class Last>
MINNOW_INLINE void storeTile(const GemmBlock& block, int64_t firstRow, Last last, Floats (&acc)[Rows][Vectors]) {
    const auto each = [&](auto body) MINNOW_LAMBDA { forEachOfTile<Rows, Vectors>(last, body); };
    const auto add = [&](const float* from, int64_t stride) MINNOW_LAMBDA {
        each([&](int r, int v, auto lanes) MINNOW_LAMBDA { acc[r][v] += lanes.load(from + r * stride + v * kLanes); });
    };
    const PostOps postOps = block.postOps;  // The post-ops are copied so that no store can alias them.
    const int64_t yStride = block.yStride;
    float* y = block.y + firstRow * yStride;
    if (block.accumulate) add(y, yStride);
    if (postOps.bias) add(postOps.bias, 0);
    if (postOps.residual) add(postOps.residual + firstRow * postOps.residualStride, postOps.residualStride);
    if (postOps.slopes) {
        each([&](int r, int v, auto lanes) MINNOW_LAMBDA {
            acc[r][v] = prelu(acc[r][v], postOps.slopes + v * kLanes * postOps.slopeStep, postOps.slopeStep, lanes);
        });
    }
    if (postOps.low != -__builtin_inff())
        each([&](int r, int v, auto) MINNOW_LAMBDA { acc[r][v] = atLeast(acc[r][v], splat(postOps.low)); });
    if (postOps.high != __builtin_inff())
        each([&](int r, int v, auto) MINNOW_LAMBDA { acc[r][v] = atMost(acc[r][v], splat(postOps.high)); });
    each([&](int r, int v, auto lanes) MINNOW_LAMBDA { lanes.store(y + r * yStride + v * kLanes, acc[r][v]); });
}

/// Prefetches a tile of a matrix. Its rows are too short and too far apart for the hardware prefetcher.
template <int Rows, int Vectors>
MINNOW_INLINE void prefetchTile(const float* first, int64_t stride) {
    MINNOW_UNROLL
    for (int r = 0; r < Rows; ++r, first += stride) {
        MINNOW_UNROLL
        for (int column = Vectors * kLanes - 1; column >= 0; column -= 16) __builtin_prefetch(first + column);
    }
}

/// Computes Rows by Vectors vectors of the output from `firstRow` on, over all of K. `last` masks the last vector.
template <class Math, int Rows, int Vectors, class Last>
MINNOW_INLINE void tile(const GemmBlock& block, int64_t firstRow, Last last, Prefetch& prefetch) {
    prefetchTile<Rows, Vectors>(block.y + firstRow * block.yStride, block.yStride);
    if (const PostOps& postOps = block.postOps; postOps.residual)
        prefetchTile<Rows, Vectors>(postOps.residual + firstRow * postOps.residualStride, postOps.residualStride);
    // A small tile keeps two sets of accumulators, so that no multiply-add waits for the one before it.
    // A tile of one vector would load a value for each multiply-add, so it takes two values of k with one load if it
    // can.
    constexpr bool kInPairs = Vectors == 1 && requires { &Math::broadcastPair; };
    constexpr int kSets = Rows * Vectors <= 4 || kInPairs ? 2 : 1;
    typename Math::Acc acc[kSets][Rows][Vectors] = {};
    const float* b = block.b;
    const char* ahead = prefetch.next;
    const int64_t step = prefetch.step;
    const float* a[Rows];
    MINNOW_UNROLL
    for (int r = 0; r < Rows; ++r) a[r] = opaque(block.a + block.rowOffsets[firstRow + r]);
    for (const Run* run = block.runs; run != block.runs + block.runCount; ++run) {
        const auto fetchFor = [&](int steps) MINNOW_LAMBDA {
            // The cursor advances by a whole row of the panel only if one tile has all the rows, as in a GEMV.
            MINNOW_UNROLL
            for (int line = 0; line < steps * Vectors * kLanes * (Rows == 1 ? 4 : 2); line += 64)
                __builtin_prefetch(ahead + line, 0, 2);
            ahead += steps * step;
        };
        const auto addStep = [&](int set, auto activationOf) MINNOW_LAMBDA {
            Floats weights[Vectors];
            MINNOW_UNROLL
            for (int v = 0; v < Vectors; ++v) weights[v] = load(b + v * kLanes);
            MINNOW_UNROLL
            for (int r = 0; r < Rows; ++r) {
                const Floats x = activationOf(r);
                MINNOW_UNROLL
                for (int v = 0; v < Vectors; ++v) acc[set][r][v] = Math::multiplyAdd(acc[set][r][v], x, weights[v]);
            }
            b += Vectors * kLanes;
        };
        const auto addOneStep = [&](int set, int64_t k) MINNOW_LAMBDA {
            fetchFor(1);
            addStep(set, [&](int r) MINNOW_LAMBDA { return Math::broadcast(a[r] + k); });
        };
        int64_t k = run->offset;
        const int64_t end = k + run->length;
#if defined(__aarch64__)
        // One load of a serves four values of k, since NEON can multiply by any lane.
        for (; k + kLanes <= end; k += kLanes) {
            fetchFor(kLanes);
            Floats x[Rows];
            MINNOW_UNROLL
            for (int r = 0; r < Rows; ++r) x[r] = load(a[r] + k);
            addStep(0, [&](int r) MINNOW_LAMBDA { return Math::template broadcastLane<0>(x[r]); });
            addStep(kSets - 1, [&](int r) MINNOW_LAMBDA { return Math::template broadcastLane<1>(x[r]); });
            addStep(0, [&](int r) MINNOW_LAMBDA { return Math::template broadcastLane<2>(x[r]); });
            addStep(kSets - 1, [&](int r) MINNOW_LAMBDA { return Math::template broadcastLane<3>(x[r]); });
        }
#endif

        if constexpr (kInPairs) {
            for (; k + 2 <= end; k += 2, b += 2 * kLanes) {
                fetchFor(2);
                const auto [own, neighbours] = Math::pairWeights(load(b), load(b + kLanes));
                MINNOW_UNROLL
                for (int r = 0; r < Rows; ++r) {
                    const Floats x = Math::broadcastPair(a[r] + k);
                    acc[0][r][0] += x * own;
                    acc[1][r][0] += x * neighbours;
                }
            }
        }
        _Pragma("GCC unroll 2") for (; !kInPairs && k + kSets <= end; k += kSets) {
            MINNOW_UNROLL
            for (int set = 0; set < kSets; ++set) addOneStep(set, k + set);
        }
        if (kSets > 1 && k < end) addOneStep(0, k);
    }
    prefetch.next = ahead;
    Floats totals[Rows][Vectors];
    forEachOfTile<Rows, Vectors>(AllLanes(), [&](int r, int v, auto) MINNOW_LAMBDA {
        totals[r][v] = Math::total(acc[0][r][v]);
        if constexpr (kInPairs) acc[1][r][v] = Math::swapPairs(acc[1][r][v]);
        if (kSets > 1) totals[r][v] += Math::total(acc[kSets - 1][r][v]);
    });
    storeTile(*opaque(&block), opaque(firstRow), last, totals);
}

/// Computes the rows [first, end) in tiles of one height.
template <class Math, int Rows, int Vectors, class Block, class Last>
[[gnu::noinline]] void tiles(const Block& block, int64_t first, int64_t end, Last last, Prefetch& prefetch) {
    for (; first < end; first += Rows) tile<Math, Rows, Vectors>(*opaque(&block), opaque(first), last, prefetch);
}

/// Calls the instance of tiles() for this height.
template <class Math, int Vectors, int Rows = kTileRows<Math, Vectors>, class Block>
MINNOW_INLINE void tilesOf(int64_t height, const Block& block, int64_t first, int64_t end, Prefetch& prefetch) {
    if constexpr (Rows == kTileRows<Math, Vectors>) {
        if (height == Rows && block.columns == Vectors * kLanes)
            return tiles<Math, Rows, Vectors>(block, first, end, AllLanes(), prefetch);
    }
    if (height == Rows)
        return tiles<Math, Rows, Vectors>(block, first, end, Lanes(block.columns - (Vectors - 1) * kLanes), prefetch);
    if constexpr (Rows > 1) tilesOf<Math, Vectors, Rows - 1>(height, block, first, end, prefetch);
}

/// Multiplies all rows of the block by its panel, in tiles of nearly equal height.
template <class Math, int Vectors = kPanelVectors, class Block = GemmBlock>
void panel(const Block& block) {
    if constexpr (Vectors > 1) {
        if (block.columns <= (Vectors - 1) * kLanes) return panel<Math, Vectors - 1>(block);
    }
    const auto rows = static_cast<uint32_t>(block.rows);
    const uint32_t count = (rows + kTileRows<Math, Vectors> - 1) / kTileRows<Math, Vectors>;
    const uint32_t shortest = rows / count;
    const uint32_t inTaller = rows % count * (shortest + 1);
    constexpr uint32_t kRowBytes = Vectors * sizeof(Floats);
    Prefetch prefetch{reinterpret_cast<const char*>(block.nextB), (kRowBytes + count - 1) / count};
    if (inTaller > 0) tilesOf<Math, Vectors>(shortest + 1, block, 0, inTaller, prefetch);
    tilesOf<Math, Vectors>(shortest, block, inTaller, rows, prefetch);
}

}  // namespace minnow::impl::cpu::MINNOW_ISA
