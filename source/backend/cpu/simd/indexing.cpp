// The microkernels of ArgReduce, Scan and PoolIndices, the offsets of Gather and Scatter, and integer arithmetic. The
// loops over int64 are plain ones, which the compiler vectorizes as far as the instruction set allows.

#include <utility>
#include "backend/cpu/simd/keys.hpp"
#include "backend/cpu/simd/microkernel_table.hpp"
#include "core/ops/op_selection.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {
namespace {

/// Each lane follows one column. The rows come in order, so that memory is read in long runs.
void argReduceAcross(const ArgBlock& block) {
    const auto [x, rowStride, stride] = block.x;
    const int32_t flip = block.largest ? 0 : -1;
    const int32_t tie = block.last ? 1 : 0;
    const int64_t columns = block.columns;
    int32_t keys[ArgBlock::kMaxColumns];
    int32_t rows[ArgBlock::kMaxColumns];
    for (int64_t c = 0; c < columns; c += kLanes) {
        storeKeys(keys + c, bitsOf(Lanes(columns - c).load(reinterpret_cast<const float*>(block.keys) + c)));
        storeKeys(rows + c, Ints{} - 1);
    }
    for (int32_t r = 0; r < block.rows; ++r) {
        for (int64_t c = 0; c < columns; c += kLanes) {
            const Ints own = keysOf(loadApart(x + r * rowStride + c * stride, stride, columns - c), flip);
            const Ints best = loadKeys(keys + c);
            storeKeys(rows + c, own + tie > best ? r : loadKeys(rows + c));
            storeKeys(keys + c, largerKeys(own, best));
        }
    }
    __builtin_memcpy(block.keys, keys, columns * sizeof(int32_t));
    int64_t* const indices = block.indices;
    for (int64_t c = 0, first = block.first; c < columns; ++c) indices[c] = rows[c] < 0 ? indices[c] : first + rows[c];
}

/// Returns the vector whose lane i is the largest key of x[i], for `Count` vectors. They share the steps across lanes.
template <int Count, int... Lane>
MINNOW_INLINE Ints largestOfEach(const Ints* x, std::integer_sequence<int, Lane...> lanes) {
    if constexpr (Count == 1) {
        return *x;
    } else {
        const Ints a = largestOfEach<Count / 2>(x, lanes);
        const Ints b = largestOfEach<Count / 2>(x + Count / 2, lanes);
        return largerKeys(__builtin_shufflevector(a, b, (2 * Lane)...),
                          __builtin_shufflevector(a, b, (2 * Lane + 1)...));
    }
}

/// The lanes share one column, which is contiguous, and are then compared for a vector of columns at once.
void argReduceDown(const ArgBlock& given) {
    const ArgBlock block = given;  // The block is copied so that no store can alias it.
    const int32_t flip = block.largest ? 0 : -1;
    const int32_t tie = block.last ? 1 : 0;
    const int32_t order = tie - 1;  // Complementing the rows makes the first of them the largest.
    const auto count = static_cast<int32_t>(block.rows);
    const Lanes head(count);
    for (int64_t first = 0; first < block.columns; first += kLanes) {
        const int64_t columns = minOf(block.columns - first, kLanes);
        Ints keys[kLanes];
        Ints rows[kLanes];
        for (int64_t c = 0; c < columns; ++c) {
            const float* x = block.x.data + (first + c) * block.x.columnStride;
            Ints best = kLaneNumbers < count ? keysOf(head.load(x), flip) : INT32_MIN;
            Ints starts{};
            for (int32_t r = 0; r + kLanes < count;) {
                // A last vector that would be partial overlaps the one before it.
                r = static_cast<int32_t>(minOf(r + kLanes, count - kLanes));
                const Ints own = keysOf(load(x + r), flip);
                starts = own + tie > best ? r : starts;
                best = largerKeys(own, best);
            }
            keys[c] = best;
            rows[c] = (starts + kLaneNumbers) ^ order;
        }
        for (int64_t c = columns; c < kLanes; ++c) keys[c] = rows[c] = Ints{};
        int32_t tops[kLanes];
        int32_t found[kLanes];
        storeKeys(tops, largestOfEach<kLanes>(keys, std::make_integer_sequence<int, kLanes>()));
        for (int c = 0; c < kLanes; ++c) rows[c] = keys[c] == tops[c] ? rows[c] : INT32_MIN;
        storeKeys(found, largestOfEach<kLanes>(rows, std::make_integer_sequence<int, kLanes>()) ^ order);
        for (int64_t c = 0; c < columns; ++c) {
            if (tops[c] + tie <= block.keys[first + c]) continue;
            block.keys[first + c] = tops[c];
            block.indices[first + c] = block.first + found[c];
        }
    }
}

void argReduce(const ArgBlock& block) {
    const bool isDown = block.x.rowStride == 1 && (block.rows > kLanes / 4 || block.columns < kLanes);
    isDown ? argReduceDown(block) : argReduceAcross(block);
}

// A Scan accumulates in double, since a rounding error would reach all later elements.
constexpr int kScanLanes = kLanes / 2;
using Totals = Vec<double, kScanLanes>;
using ScanFloats = Vec<float, kScanLanes>;

template <bool Multiplies, class T>
MINNOW_INLINE T scanStep(T total, T x) {
    return Multiplies ? total * x : total + x;
}

MINNOW_INLINE Totals loadWidened(const float* from) {
#if defined(__AVX512F__)
    return _mm512_maskz_cvtps_pd(UINT8_MAX, _mm256_loadu_ps(from));
#elif defined(__AVX2__)
    return _mm256_cvtps_pd(_mm_loadu_ps(from));
#else
    return __builtin_convertvector(loadAs<ScanFloats>(from), Totals);
#endif
}

MINNOW_INLINE void storeRounded(float* to, Totals totals) {
    const auto rounded = __builtin_convertvector(totals, ScanFloats);
    __builtin_memcpy(to, &rounded, sizeof rounded);
}

/// Returns the scan of a vector's lanes, in steps that double their reach.
template <bool Multiplies, int Reach = 1, int... Lane>
MINNOW_INLINE Totals scanLanes(Totals x, std::integer_sequence<int, Lane...> lanes) {
    const Totals identity = Totals{} + (Multiplies ? 1 : 0);
    x = scanStep<Multiplies>(
        x, __builtin_shufflevector(x, identity, (Lane < Reach ? kScanLanes + Lane : Lane - Reach)...));
    if constexpr (2 * Reach < kScanLanes) return scanLanes<Multiplies, 2 * Reach>(x, lanes);
    return x;
}

template <bool Multiplies>
MINNOW_INLINE void scanBlock(const ScanBlock& block) {
    const auto [x, rowStride, columnStride] = block.x;
    int64_t c = 0;
    for (; !block.isDown && c + kScanLanes <= block.columns; c += kScanLanes) {
        auto totals = loadAs<Totals>(block.totals + c);
        for (int64_t r = 0; r < block.rows; ++r) {
            totals = scanStep<Multiplies>(totals, loadWidened(x + r * rowStride + c));
            storeRounded(block.y + r * block.yStride + c, totals);
        }
        __builtin_memcpy(block.totals + c, &totals, sizeof totals);
    }
    for (; c < block.columns; ++c) {
        const float* from = x + c * columnStride;
        float* to = block.y + (block.isDown ? c * block.yStride : c);
        Totals carried = block.totals[c] - Totals{};
        int64_t r = 0;
        for (; block.isDown && r + kScanLanes <= block.rows; r += kScanLanes) {
            const Totals own =
                scanLanes<Multiplies>(loadWidened(from + r), std::make_integer_sequence<int, kScanLanes>());
            storeRounded(to + r, scanStep<Multiplies>(carried, own));
            carried = scanStep<Multiplies>(carried, own[kScanLanes - 1] - Totals{});
        }
        double total = carried[0];
        for (const int64_t step = block.isDown ? 1 : block.yStride; r < block.rows; ++r) {
            total = scanStep<Multiplies, double>(total, from[r * rowStride]);
            to[r * step] = static_cast<float>(total);
        }
        block.totals[c] = total;
    }
}

void scan(const ScanBlock& given) {
    // Across the columns it takes a few rows at a time, so that the core overlaps the chains of several vectors.
    const int64_t height = given.isDown ? given.rows : 12;
    ScanBlock block = given;
    for (int64_t first = 0; first < given.rows; first += height) {
        block.x.data = given.x.data + first * given.x.rowStride;
        block.y = given.y + first * given.yStride;
        block.rows = minOf(given.rows - first, height);
        block.multiplies ? scanBlock<true>(block) : scanBlock<false>(block);
    }
}

void markMaxima(const TapRow& given) {
    const TapRow row = given;
    int64_t* __restrict y = row.y;
    for (int64_t c = 0, index = row.index; c < row.count; ++c, index += row.indexStride) {
        const float x = row.x[c * row.stride];
        const int64_t mask =
            -(static_cast<int64_t>(x == row.maxima[c * row.maximaStride]) | __builtin_isunordered(x, x));
        y[c] ^= (y[c] ^ index) & mask;
    }
}

bool addOffsets(const int64_t* __restrict indices, int64_t count, int64_t size, int64_t stride,
                int64_t* __restrict offsets) {
    // The top bit is set once a position is negative or beyond the last. Unsigned arithmetic lets a wrong index wrap.
    uint64_t outside = 0;
    for (int64_t i = 0; i < count; ++i) {
        const auto position = static_cast<uint64_t>(indices[i] + (size & indices[i] >> 63));
        outside |= position | (size - 1 - position);
        offsets[i] = static_cast<int64_t>(offsets[i] + position * stride);
    }
    return outside >> 63 == 0;
}

/// The steps are template arguments, so that each kind of broadcast has a loop that vectorizes.
template <int StepA, int StepB, class Formula>
void mapIntegerRows(const IntegerBlock& given, Formula formula) {
    const IntegerBlock block = given;
    const auto& [a, b, c] = block.arguments;
    for (int64_t r = 0; r < block.rows; ++r) {
        const int64_t* first = a.data + r * a.rowStride;
        const int64_t* second = b.data + r * b.rowStride;
        const int64_t* third = c.data + r * c.rowStride;
        int64_t* y = block.y + r * block.yStride;
        for (int64_t i = 0; i < block.columns; ++i)
            y[i] = formula(first[i * StepA], second[i * StepB], third[i * c.columnStride]);
    }
}

bool mapIntegers(Function function, const IntegerBlock& block) {
    const auto map = [&](auto formula) {
        const bool steps[] = {block.arguments[0].columnStride != 0, block.arguments[1].columnStride != 0};
        if (!steps[0] && !steps[1]) return false;
        (!steps[0] ? mapIntegerRows<0, 1, decltype(formula)>
                   : (steps[1] ? mapIntegerRows<1, 1, decltype(formula)> : mapIntegerRows<1, 0, decltype(formula)>))(
            block, formula);
        return true;
    };
    switch (function) {
        case Function::Add: return map([](uint64_t a, uint64_t b, int64_t /*c*/) { return a + b; });
        case Function::Sub: return map([](uint64_t a, uint64_t b, int64_t /*c*/) { return a - b; });
        case Function::Mul: return map([](uint64_t a, uint64_t b, int64_t /*c*/) { return a * b; });
        case Function::BitAnd: return map([](int64_t a, int64_t b, int64_t /*c*/) { return a & b; });
        case Function::BitOr: return map([](int64_t a, int64_t b, int64_t /*c*/) { return a | b; });
        case Function::BitXor: return map([](int64_t a, int64_t b, int64_t /*c*/) { return a ^ b; });
        case Function::Min: return map([](int64_t a, int64_t b, int64_t /*c*/) { return a < b ? a : b; });
        case Function::Max: return map([](int64_t a, int64_t b, int64_t /*c*/) { return a > b ? a : b; });
        case Function::Equal: return map([](int64_t a, int64_t b, int64_t /*c*/) { return a == b; });
        case Function::Less: return map([](int64_t a, int64_t b, int64_t /*c*/) { return a < b; });
        case Function::LessOrEqual: return map([](int64_t a, int64_t b, int64_t /*c*/) { return a <= b; });
        case Function::Select: return map([](int64_t a, int64_t b, int64_t c) { return a != 0 ? b : c; });
        default: return false;
    }
}

void addProducts(const uint32_t* a, const uint32_t* panel, int64_t depth, int64_t columns, uint32_t* y) {
    using Words = Vec<uint32_t>;
    constexpr int kVectors = IndexingKernels::kPanelColumns / kLanes;
    Words sums[kVectors] = {};
    for (int64_t k = 0; k < depth; ++k) {
        MINNOW_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[v] += a[k] * loadAs<Words>(panel + (k * kVectors + v) * kLanes);
    }
    uint32_t all[IndexingKernels::kPanelColumns];
    __builtin_memcpy(all, sums, sizeof all);
    for (int64_t c = 0; c < columns; ++c) y[c] += all[c];
}

}  // namespace

const IndexingKernels kIndexingKernels{
    .argReduce = isBuilt("ArgReduce") ? argReduce : nullptr,
    .topK = isBuilt("TopK") ? topK : nullptr,
    .scan = isBuilt("Cumulate") ? scan : nullptr,
    .markMaxima = isBuilt("PoolIndices") ? markMaxima : nullptr,
    .addOffsets = addOffsets,
    .mapIntegers = mapIntegers,
    .addProducts = isBuilt("MatMul") ? addProducts : nullptr,
    .casts = kCasts,
};

}  // namespace minnow::impl::cpu::MINNOW_ISA
