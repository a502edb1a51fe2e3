// The float microkernels for pointwise functions (map) and reductions (reduce). Each row of the scalar table in
// core/ops/scalar.hpp is compiled here into a vector loop, which the Evaluator calls.

#include "backend/cpu/simd/loads.hpp"
#include "backend/cpu/simd/maths.hpp"
#include "backend/cpu/simd/microkernel_table.hpp"
#include "core/ops/op_selection.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {
namespace {

template <Function F>
Floats formulaOf(Floats a, Floats b, Floats c);

#define ROW(enumerator, name, arity, signature, formula)                                      \
    template <>                                                                               \
    MINNOW_INLINE Floats formulaOf<Function::enumerator>(Floats a, [[maybe_unused]] Floats b, \
                                                         [[maybe_unused]] Floats c) {         \
        return formula;                                                                       \
    }
MINNOW_SCALAR_FUNCTIONS(ROW)
#undef ROW

/// Returns whether the rows of the output and of every argument are adjacent, so that the block is one long row.
template <int Arity>
MINNOW_INLINE bool isOneRow(const MapBlock& block) {
    bool follows = block.yStride == block.columns;
    MINNOW_UNROLL
    for (int i = 0; i < Arity; ++i)
        follows &= block.arguments[i].rowStride == block.columns * block.arguments[i].columnStride;
    return follows;
}

template <Function F, int Arity>
void mapRows(const MapBlock& given) {
    MapBlock block = given;  // The block is copied so that no store can alias it.
    if (isOneRow<Arity>(block)) {
        block.columns *= block.rows;
        block.rows = 1;
    }
    // The loop takes several vectors at once, since a long formula on one vector is bound by latency.
    constexpr int kAtOnce = 3;
    const int64_t wide = block.columns / (kAtOnce * kLanes) * (kAtOnce * kLanes);
    for (int64_t r = 0; wide > 0 && r < block.rows; ++r) {
        // An argument that is constant along the row is read from a vector of copies, with a step of 0.
        const float* from[Arity];
        int64_t steps[Arity];
        float copies[Arity][kLanes];
        MINNOW_UNROLL
        for (int i = 0; i < Arity; ++i) {
            from[i] = block.arguments[i].data + r * block.arguments[i].rowStride;
            steps[i] = block.arguments[i].columnStride * kLanes;
            if (steps[i] != 0) continue;
            store(copies[i], splat(*from[i]));
            from[i] = copies[i];
        }
        float* y = block.y + r * block.yStride;
        for (const float* end = y + wide; y != end; y += kAtOnce * kLanes) {
            Floats results[kAtOnce];
            MINNOW_UNROLL
            for (Floats& result : results) {
                Floats x[3] = {};
                MINNOW_UNROLL
                for (int i = 0; i < Arity; from[i] += steps[i], ++i) x[i] = load(from[i]);
                result = formulaOf<F>(x[0], x[1], x[2]);
            }
            MINNOW_UNROLL
            for (int v = 0; v < kAtOnce; ++v) store(y + v * kLanes, results[v]);
        }
    }
    // The remaining columns are done down the rows, so that short rows cost no more than their vectors.
    for (int64_t column = wide; column < block.columns; column += kLanes) {
        const Lanes lanes(block.columns - column);
        for (int64_t r = 0; r < block.rows; ++r) {
            Floats x[3] = {};
            MINNOW_UNROLL
            for (int i = 0; i < Arity; ++i) {
                const float* row = block.arguments[i].data + r * block.arguments[i].rowStride;
                x[i] = block.arguments[i].columnStride == 0 ? splat(*row) : lanes.load(row + column);
            }
            lanes.store(block.y + r * block.yStride + column, formulaOf<F>(x[0], x[1], x[2]));
        }
    }
}

template <Function F>
MINNOW_INLINE Floats combine(Floats a, Floats b) {
    return formulaOf<F>(a, b, b);
}

/// Reduces `count` vectors that lie `stride` apart. Four accumulators hide the latency of each step.
template <Function F, class L>
MINNOW_INLINE Floats reduceVectors(const float* x, int64_t count, int64_t stride, float start, L lanes) {
    Floats acc[4] = {splat(start), splat(start), splat(start), splat(start)};
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) {
        MINNOW_UNROLL
        for (int j = 0; j < 4; ++j) acc[j] = combine<F>(acc[j], lanes.load(x + (i + j) * stride));
    }
    for (; i < count; ++i) acc[0] = combine<F>(acc[0], lanes.load(x + i * stride));
    return combine<F>(combine<F>(acc[0], acc[1]), combine<F>(acc[2], acc[3]));
}

/// Reduces across the lanes, and leaves the result in the first lane.
template <Function F, int Apart = kLanes / 2>
MINNOW_INLINE Floats reduceLanes(Floats x) {
    Floats other;
    MINNOW_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) other[lane] = x[lane ^ Apart];
    if constexpr (Apart > 1) return reduceLanes<F, Apart / 2>(combine<F>(x, other));
    return combine<F>(x, other);
}

template <Function F>
void reduceRows(const ReduceBlock& block) {
    const FloatView& x = block.x;
    if (x.columnStride == 1) {
        forEachVector(block.columns, [&](int64_t column, auto lanes) MINNOW_LAMBDA {
            const Floats sum = reduceVectors<F>(x.data + column, block.rows, x.rowStride, block.start, lanes);
            lanes.store(block.y + column, combine<F>(lanes.load(block.y + column), sum));
        });
        return;
    }
    // A few rows, as of complex numbers or pixels, would leave most lanes idle if the lanes shared a column.
    if (block.rows <= 4) {
        forEachVector(block.columns, [&](int64_t column, auto lanes) MINNOW_LAMBDA {
            Floats total = lanes.load(block.y + column);
            for (int64_t r = 0; r < block.rows; ++r) {
                const float* from = x.data + r * x.rowStride + column * x.columnStride;
                total = combine<F>(total, loadApart(from, x.columnStride, block.columns - column));
            }
            lanes.store(block.y + column, total);
        });
        return;
    }
    const int64_t vectors = x.rowStride == 1 ? block.rows / kLanes : 0;
    for (int64_t column = 0; column < block.columns; ++column) {
        const float* from = x.data + column * x.columnStride;
        const Floats partial = reduceVectors<F>(from, vectors, kLanes, block.start, AllLanes());
        Floats rest = splat(block.start);
        if (const int64_t left = block.rows - vectors * kLanes; x.rowStride != 1) {
            for (int64_t r = 0; r < left; ++r) rest[0] = combine<F>(rest, splat(from[r * x.rowStride]))[0];
        } else if (left > 0) {
            rest = kLaneNumbers < static_cast<int32_t>(left) ? Lanes(left).load(from + vectors * kLanes) : rest;
        }
        block.y[column] = combine<F>(splat(block.y[column]), reduceLanes<F>(combine<F>(partial, rest)))[0];
    }
}

}  // namespace

void map(Function function, const MapBlock& block) {
    static constexpr void (*kMaps[])(const MapBlock&) = {
#define ROW(enumerator, name, arity, ...) isBuilt(name) ? mapRows<Function::enumerator, arity> : nullptr,
        MINNOW_SCALAR_FUNCTIONS(ROW)
#undef ROW
    };
    kMaps[static_cast<int>(function)](block);
}

void reduce(Function function, const ReduceBlock& block) {
    switch (function) {
        case Function::LogAddExp: return reduceRows<Function::LogAddExp>(block);
        case Function::Mul: return reduceRows<Function::Mul>(block);
        case Function::Min: return reduceRows<Function::Min>(block);
        case Function::Max: return reduceRows<Function::Max>(block);
        default: return reduceRows<Function::Add>(block);
    }
}

}  // namespace minnow::impl::cpu::MINNOW_ISA
