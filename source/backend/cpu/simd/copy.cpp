// The microkernels that move elements: strided copies and transposes, copies by a table of offsets, and casts between
// floats and bytes. Layout changes, nearest Resize and weight packing go through them.

#include <utility>

#include "backend/cpu/microkernels/copy.hpp"
#include "backend/cpu/simd/microkernel_table.hpp"
#include "backend/cpu/simd/table_lookup.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {
namespace {

/// Calls `body` with an unsigned integer of this many bytes.
template <class Body>
MINNOW_INLINE void withElement(int64_t bytes, Body body) {
    if (bytes == 4) return body(uint32_t{});
    if (bytes == 1) return body(uint8_t{});
    return bytes == 2 ? body(uint16_t{}) : body(uint64_t{});
}

/// Interleaves `Count` planes, or takes them apart, as between NCHW and NHWC with few channels. The compiler vectorizes
/// both loops. Returns false if the block has another form.
template <class T, int Count>
bool tryPlanes(const CopyBlock block) {
    const T* __restrict x = static_cast<const T*>(block.x);
    T* __restrict y = static_cast<T*>(block.y);
    if (block.columns == Count && block.yStride == Count) {
        for (int64_t r = 0; r < block.rows; ++r) {
            MINNOW_UNROLL
            for (int c = 0; c < Count; ++c) y[r * Count + c] = x[c * block.columnStride + r];
        }
        return true;
    }
    if (block.rows != Count || block.columnStride != Count) return false;
    for (int64_t c = 0; c < block.columns; ++c) {
        MINNOW_UNROLL
        for (int r = 0; r < Count; ++r) y[r * block.yStride + c] = x[c * Count + r];
    }
    return true;
}

/// A square tile has rows of 16 bytes, within which every instruction set shuffles quickly.
template <class T>
constexpr int kTileSide = 16 / sizeof(T);

/// Transposes one tile. Each round zips the first half of the rows with the second.
template <class T, int... Lane>
MINNOW_INLINE void transposeTile(const T* x, int64_t xStride, T* y, int64_t yStride,
                                 std::integer_sequence<int, Lane...> /*lanes*/) {
    constexpr int kSide = kTileSide<T>;
    using Row = Vec<T, kSide>;
    Row rows[kSide] = {loadAs<Row>(x + Lane * xStride)...};
    MINNOW_UNROLL
    for (int round = 1; round < kSide; round *= 2) {
        const Row before[kSide] = {rows[Lane]...};
        MINNOW_UNROLL
        for (int i = 0; i < kSide / 2; ++i) {
            const Row a = before[i];
            const Row b = before[kSide / 2 + i];
            rows[2 * i] = __builtin_shufflevector(a, b, (Lane / 2 + Lane % 2 * kSide)...);
            rows[2 * i + 1] = __builtin_shufflevector(a, b, (kSide / 2 + Lane / 2 + Lane % 2 * kSide)...);
        }
    }
    (__builtin_memcpy(y + Lane * yStride, &rows[Lane], sizeof(Row)), ...);
}

/// Goes through four tiles of columns at a time, so that it fills each cache line that it writes.
template <class T>
void transpose(const CopyBlock block) {
    constexpr int kSide = kTileSide<T>;
    for (int64_t first = 0; first < block.columns; first += 4 * kSide) {
        forEachStretch<kSide>(block.rows, [&](int64_t r) MINNOW_LAMBDA {
            const auto tile = [&](int64_t c) MINNOW_LAMBDA {
                transposeTile(static_cast<const T*>(block.x) + r + c * block.columnStride, block.columnStride,
                              static_cast<T*>(block.y) + r * block.yStride + c, block.yStride,
                              std::make_integer_sequence<int, kSide>());
            };
            forEachStretch<kSide>(minOf(first + 4 * kSide, block.columns), tile, first);
        });
    }
}

template <class T>
MINNOW_INLINE void copyLine(const T* x, int64_t xStride, T* y, int64_t yStride, int64_t count) {
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; ++i) y[i * yStride] = x[i * xStride];
}

/// Copies element by element. Short rows are copied down their columns, a few cache lines at a time.
template <class T>
void copyEach(const CopyBlock block) {
    constexpr int64_t kRows = 64;
    const bool goesDown = block.columns < 8 && block.columns < block.rows;
    for (int64_t r = 0; r < block.rows; r += goesDown ? kRows : 1) {
        const T* x = static_cast<const T*>(block.x) + r * block.rowStride;
        T* y = static_cast<T*>(block.y) + r * block.yStride;
        if (!goesDown) copyLine(x, block.columnStride, y, 1, block.columns);
        for (int64_t c = 0; goesDown && c < block.columns; ++c)
            copyLine(x + c * block.columnStride, block.rowStride, y + c, block.yStride, minOf(kRows, block.rows - r));
    }
}

void copyStrided(const CopyBlock& block) {
    withElement(block.elementBytes, [&]<class T>(T /*element*/) {
        if (block.rowStride != 1) return copyEach<T>(block);
        if constexpr (sizeof(T) == 1 || sizeof(T) == 4) {
            if (tryPlanes<T, 2>(block) || tryPlanes<T, 3>(block) || tryPlanes<T, 4>(block)) return;
        }
        minOf(block.rows, block.columns) >= kTileSide<T> ? transpose<T>(block) : copyEach<T>(block);
    });
}

template <int64_t Bytes>
void copyRuns(const TableBlock block) {
    const int64_t bytes = block.run * block.elementBytes;
    for (int64_t i = 0; i < block.count; ++i) {
        const auto* x = static_cast<const std::byte*>(block.x) + block.offsets[i] * block.elementBytes;
        auto* y = static_cast<std::byte*>(block.y) + i * bytes;
        forEachStretch<Bytes>(bytes, [&](int64_t at) MINNOW_LAMBDA { __builtin_memcpy(y + at, x + at, Bytes); });
    }
}

void copyByTable(const TableBlock& given) {
    const TableBlock block = given;  // The block is copied so that no store can alias it.
    if (block.run * block.elementBytes >= kLanes * 4) return copyRuns<kLanes * 4>(block);
    if (block.run > 1) return copyRuns<kMinRunBytes>(block);
    if (block.elementBytes == 4 && block.count >= kLanes) {
        return forEachStretch<kLanes>(block.count, [&](int64_t i) MINNOW_LAMBDA {
            store(static_cast<float*>(block.y) + i,
                  lookUpFloats(static_cast<const float*>(block.x), block.offsets + i, block.lastOffset));
        });
    }
    withElement(block.elementBytes, [&]<class T>(T /*element*/) {
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < block.count; ++i) static_cast<T*>(block.y)[i] =
            static_cast<const T*>(block.x)[block.offsets[i]];
    });
}

void bytesToFloats(const uint8_t* __restrict x, float* __restrict y, int64_t count) {
    for (int64_t i = 0; i < count; ++i) y[i] = x[i];
}

/// A float beyond int32 is a multiple of 256, and gives 0 as a NaN does. From 2^63 on it saturates, which gives 255.
void floatsToBytes(const float* __restrict x, uint8_t* __restrict y, int64_t count) {
    constexpr auto kTwoTo31 = __builtin_bit_cast(int32_t, 0x1p31F);
    constexpr auto kTwoTo63 = __builtin_bit_cast(uint32_t, 0x1p63F);
    constexpr auto kInfinity = __builtin_bit_cast(uint32_t, __builtin_inff());
    for (int64_t i = 0; i < count; ++i) {
        const auto bits = loadAs<int32_t>(x + i);
        const int32_t fits = -static_cast<int32_t>((bits & INT32_MAX) < kTwoTo31);
        const int32_t saturates = -static_cast<int32_t>(bits - kTwoTo63 <= kInfinity - kTwoTo63);
        y[i] = static_cast<uint8_t>(static_cast<int32_t>(__builtin_bit_cast(float, bits& fits)) | saturates);
    }
}

}  // namespace

void copy(const MapBlock& block) {
    const FloatView& x = block.arguments[0];
    const bool isColumn = block.columns == 1 && (x.rowStride != x.columnStride || block.yStride != 1);
    if ((x.columnStride == 0 || x.columnStride == 1) && !isColumn) return map(Function::Identity, block);
    copyStrided(
        {x.data, x.rowStride, x.columnStride, block.y, block.yStride, block.rows, block.columns, sizeof(float)});
}

const CopyKernels kCopyKernels{copyStrided, copyByTable, bytesToFloats, floatsToBytes};

}  // namespace minnow::impl::cpu::MINNOW_ISA
