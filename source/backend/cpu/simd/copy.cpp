// The microkernel that copies a float matrix with any strides: plain copies, transposes and interleaving. Layout
// changes and weight packing go through it.

#include "backend/cpu/simd/microkernel_table.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {
namespace {

/// Interleaves `Columns` long rows, as in a change from NCHW to NHWC or a channel shuffle. Returns false if the block
/// has another form.
template <int Columns>
bool tryInterleave(const MapBlock& block) {
    const FloatView& x = block.arguments[0];
    if (block.columns != Columns || block.yStride != Columns || x.rowStride != 1) return false;
    const float* __restrict from = x.data;
    float* __restrict y = block.y;
    for (int64_t r = 0, rows = block.rows, stride = x.columnStride; r < rows; ++r) {
        MINNOW_UNROLL
        for (int c = 0; c < Columns; ++c) y[r * Columns + c] = from[c * stride + r];
    }
    return true;
}

void copyEach(const MapBlock& block, int64_t firstRow, int64_t firstColumn, int64_t endColumn) {
    const FloatView x = block.arguments[0];
    for (int64_t r = firstRow; r < block.rows; ++r) {
        for (int64_t c = firstColumn; c < endColumn; ++c)
            block.y[r * block.yStride + c] = x.data[r * x.rowStride + c * x.columnStride];
    }
}

MINNOW_INLINE void transposeFour(const float* from, int64_t fromStride, float* to, int64_t toStride) {
    using Four = Vec<float, 4>;
    Four x[4];
    MINNOW_UNROLL
    for (int i = 0; i < 4; ++i) __builtin_memcpy(&x[i], from + i * fromStride, sizeof(Four));
    const auto low = [](Four a, Four b) MINNOW_LAMBDA { return __builtin_shufflevector(a, b, 0, 4, 1, 5); };
    const auto high = [](Four a, Four b) MINNOW_LAMBDA { return __builtin_shufflevector(a, b, 2, 6, 3, 7); };
    const Four y[] = {low(low(x[0], x[2]), low(x[1], x[3])), high(low(x[0], x[2]), low(x[1], x[3])),
                      low(high(x[0], x[2]), high(x[1], x[3])), high(high(x[0], x[2]), high(x[1], x[3]))};
    MINNOW_UNROLL
    for (int i = 0; i < 4; ++i) __builtin_memcpy(to + i * toStride, &y[i], sizeof(Four));
}

}  // namespace

void copy(const MapBlock& given) {
    const MapBlock block = given;  // The block is copied so that no store can alias it.
    const FloatView x = block.arguments[0];
    if (x.columnStride == 0 || x.columnStride == 1) return map(Function::Identity, block);
    if (tryInterleave<2>(block) || tryInterleave<3>(block) || tryInterleave<4>(block)) return;
    // A transpose goes through 16 columns at a time, so that it uses all of each cache line that it reads.
    constexpr int64_t kColumns = 16;
    const int64_t rows = x.rowStride == 1 ? block.rows / 4 * 4 : 0;
    for (int64_t first = 0; first < block.columns; first += kColumns) {
        const int64_t end = minOf(first + kColumns, block.columns);
        const int64_t fours = end / 4 * 4;
        for (int64_t r = 0; r < rows; r += 4) {
            for (int64_t c = first; c < fours; c += 4)
                transposeFour(x.data + r + c * x.columnStride, x.columnStride, block.y + r * block.yStride + c,
                              block.yStride);
        }
        copyEach(block, rows, first, fours);
        if (fours < end) copyEach(block, 0, fours, end);
    }
}

}  // namespace minnow::impl::cpu::MINNOW_ISA
