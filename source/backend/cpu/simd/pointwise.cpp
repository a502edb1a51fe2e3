#include "backend/cpu/simd/entries.hpp"
#include "backend/cpu/simd/maths.hpp"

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

template <Function F, int Arity>
void mapRows(const MapBlock& given) {
    const MapBlock block = given;  // A copy, which no store can alias.
    for (int64_t r = 0; r < block.rows; ++r) {
        // An argument that is the same along the row is read from a vector of copies, with a step of 0.
        const float* from[Arity];
        int64_t steps[Arity];
        float copies[Arity][kLanes];
        MINNOW_UNROLL
        for (int i = 0; i < Arity; ++i) {
            from[i] = block.arguments[i].data + r * block.arguments[i].rowStride;
            steps[i] = block.arguments[i].columnStride;
            if (steps[i] != 0) continue;
            store(copies[i], splat(*from[i]));
            from[i] = copies[i];
        }
        float* y = block.y + r * block.yStride;
        forEachVector(block.columns, [&](int64_t column, auto lanes) __attribute__((always_inline)) {
            Floats x[3] = {};
            MINNOW_UNROLL
            for (int i = 0; i < Arity; ++i) x[i] = lanes.load(from[i] + column * steps[i]);
            lanes.store(y + column, formulaOf<F>(x[0], x[1], x[2]));
        });
    }
}

/// Interleaves a few long rows: what a change from planes to pixels, or a channel shuffle, comes to.
template <int Columns>
bool tryInterleave(const MapBlock& block) {
    const Source& x = block.arguments[0];
    if (block.columns != Columns || block.yStride != Columns || x.rowStride != 1) return false;
    const float* __restrict from = x.data;
    float* __restrict y = block.y;
    for (int64_t r = 0, rows = block.rows, stride = x.columnStride; r < rows; ++r) {
        MINNOW_UNROLL
        for (int c = 0; c < Columns; ++c) y[r * Columns + c] = from[c * stride + r];
    }
    return true;
}

template <Function F>
MINNOW_INLINE Floats combine(Floats a, Floats b) {
    return formulaOf<F>(a, b, b);
}

/// Folds `count` vectors that lie `stride` apart, in four chains so that none waits for the last step.
template <Function F, class L>
MINNOW_INLINE Floats foldVectors(const float* x, int64_t count, int64_t stride, float start, L lanes) {
    Floats sums[4] = {splat(start), splat(start), splat(start), splat(start)};
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) {
        MINNOW_UNROLL
        for (int j = 0; j < 4; ++j) sums[j] = combine<F>(sums[j], lanes.load(x + (i + j) * stride));
    }
    for (; i < count; ++i) sums[0] = combine<F>(sums[0], lanes.load(x + i * stride));
    return combine<F>(combine<F>(sums[0], sums[1]), combine<F>(sums[2], sums[3]));
}

template <Function F>
void foldRows(const FoldBlock& block) {
    const Source& x = block.x;
    if (x.columnStride == 1) {
        forEachVector(block.columns, [&](int64_t column, auto lanes) __attribute__((always_inline)) {
            const Floats sum = foldVectors<F>(x.data + column, block.rows, x.rowStride, block.start, lanes);
            lanes.store(block.y + column, combine<F>(lanes.load(block.y + column), sum));
        });
        return;
    }
    const int64_t vectors = x.rowStride == 1 ? block.rows / kLanes : 0;
    for (int64_t column = 0; column < block.columns; ++column) {
        const float* from = x.data + column * x.columnStride;
        const Floats partial = foldVectors<F>(from, vectors, kLanes, block.start, AllLanes());
        Floats sum = splat(block.start);
        for (int lane = 0; vectors > 0 && lane < kLanes; ++lane) sum = combine<F>(sum, splat(partial[lane]));
        for (int64_t r = vectors * kLanes; r < block.rows; ++r) sum = combine<F>(sum, splat(from[r * x.rowStride]));
        block.y[column] = combine<F>(splat(block.y[column]), sum)[0];
    }
}

}  // namespace

void map(Function function, const MapBlock& block) {
    static constexpr void (*kMaps[])(const MapBlock&) = {
#define ROW(enumerator, name, arity, ...) mapRows<Function::enumerator, arity>,
        MINNOW_SCALAR_FUNCTIONS(ROW)
#undef ROW
    };
    kMaps[static_cast<int>(function)](block);
}

void copy(const MapBlock& block) {
    const Source x = block.arguments[0];
    if (x.columnStride == 0 || x.columnStride == 1) return mapRows<Function::Identity, 1>(block);
    if (tryInterleave<2>(block) || tryInterleave<3>(block) || tryInterleave<4>(block)) return;
    // In bands of columns, so that a transpose uses all of each cache line that it reads.
    constexpr int64_t kBand = 16;
    for (int64_t band = 0; band < block.columns; band += kBand) {
        const int64_t end = lesser(band + kBand, block.columns);
        for (int64_t r = 0; r < block.rows; ++r) {
            for (int64_t c = band; c < end; ++c)
                block.y[r * block.yStride + c] = x.data[r * x.rowStride + c * x.columnStride];
        }
    }
}

void fold(Function function, const FoldBlock& block) {
    switch (function) {
        case Function::LogAddExp: return foldRows<Function::LogAddExp>(block);
        case Function::Mul: return foldRows<Function::Mul>(block);
        case Function::Min: return foldRows<Function::Min>(block);
        case Function::Max: return foldRows<Function::Max>(block);
        default: return foldRows<Function::Add>(block);
    }
}

}  // namespace minnow::impl::cpu::MINNOW_ISA
