#include "backend/cpu/simd/entries.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {
namespace {

/// The most rows of a tile: its sums, a row of b and one value of a must fit the registers, and each row takes an
/// address register too.
constexpr int tileRows(int vectors) {
    const int fitting = (kRegisters - vectors - 2) / vectors;
    return fitting < 10 ? fitting : 10;
}

template <int Rows, int Vectors>
void tile(const GemmBlock& block, int64_t firstRow, const float* ahead) {
    Floats sums[Rows][Vectors] = {};
    const float* b = block.b;
    for (const Run* run = block.runs; run != block.runs + block.runCount; ++run) {
        const float* a[Rows];
        MINNOW_UNROLL
        for (int r = 0; r < Rows; ++r) a[r] = block.a + block.rowOffsets[firstRow + r] + run->offset;
        for (int64_t k = 0; k < run->length; ++k, b += Vectors * kLanes, ahead += kLanes) {
            __builtin_prefetch(ahead, 0, 2);
            Floats weights[Vectors];
            MINNOW_UNROLL
            for (int v = 0; v < Vectors; ++v) weights[v] = load(b + v * kLanes);
            MINNOW_UNROLL
            for (int r = 0; r < Rows; ++r) {
                const Floats x = splat(a[r][k]);
                MINNOW_UNROLL
                for (int v = 0; v < Vectors; ++v) sums[r][v] += x * weights[v];
            }
        }
    }

    const int64_t yStride = block.yStride;
    const bool accumulate = block.accumulate;
    const auto finish = [&](int v, auto lanes) __attribute__((always_inline)) {
        const ColumnTail tail(block.tail, v * kLanes, lanes);
        float* y = block.y + firstRow * yStride + v * kLanes;
        MINNOW_UNROLL
        for (int r = 0; r < Rows; ++r, y += yStride) {
            lanes.store(y, tail(accumulate ? sums[r][v] + lanes.load(y) : sums[r][v], firstRow + r));
        }
    };
    MINNOW_UNROLL
    for (int v = 0; v < Vectors - 1; ++v) finish(v, AllLanes());
    finish(Vectors - 1, Lanes(block.columns - (Vectors - 1) * kLanes));
}

template <int Vectors, int Rows = tileRows(Vectors)>
MINNOW_INLINE void tileOf(int64_t rows, const GemmBlock& block, int64_t firstRow, const float* ahead) {
    if (rows == Rows) return tile<Rows, Vectors>(block, firstRow, ahead);
    if constexpr (Rows > 1) tileOf<Vectors, Rows - 1>(rows, block, firstRow, ahead);
}

/// Cuts the rows into tiles of nearly equal height. Each of the first tiles prefetches its share of the next panel.
template <int Vectors = kPanelVectors>
void panel(const GemmBlock& block) {
    if constexpr (Vectors > 1) {
        if (block.columns <= (Vectors - 1) * kLanes) return panel<Vectors - 1>(block);
    }
    int64_t depth = 0;
    for (int64_t i = 0; i < block.runCount; ++i) depth += block.runs[i].length;
    const int64_t tiles = (block.rows + tileRows(Vectors) - 1) / tileRows(Vectors);
    const int64_t shortest = block.rows / tiles;
    const int64_t taller = block.rows % tiles;
    for (int64_t i = 0, row = 0; i < tiles; ++i) {
        const int64_t rows = shortest + (i < taller ? 1 : 0);
        tileOf<Vectors>(rows, block, row, i < Vectors ? block.nextB + i * depth * kLanes : block.b);
        row += rows;
    }
}

}  // namespace

void gemm(const GemmBlock& block) { panel(block); }

}  // namespace minnow::impl::cpu::MINNOW_ISA
