// The int8 microkernels that need no dot product: quantize, dequantize, lookup tables, Add and Mul, dynamic
// quantization of a row, packing of GEMM panels, and max pooling. Int8Kernels has their contracts.

#include "backend/cpu/simd/int8_vec.hpp"

#include "backend/cpu/simd/maths.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {
namespace {

template <class T>
MINNOW_INLINE T* at(const Int8Rows& rows, int64_t row, int64_t column) {
    return static_cast<T*>(rows.data) + row * rows.rowStride + column;
}

/// Calls body(block, row, column, count) for each vector of bytes. For whole vectors, `count` is a compile-time
/// constant.
template <class Body>
MINNOW_INLINE void forEachOfBlock(Int8Block block, Body body) {
    if (block.y.rowStride == block.columns && block.a.rowStride == block.columns &&
        (!block.b.data || block.b.rowStride == block.columns)) {
        block.columns *= block.rows;
        block.rows = 1;
    }
    for (int64_t r = 0; r < block.rows; ++r) {
        int64_t c = 0;
        for (; c + kInt8Lanes <= block.columns; c += kInt8Lanes) body(block, r, c, kInt8Lanes);
        if (c < block.columns) body(block, r, c, block.columns - c);
    }
}

template <bool IsInt8>
MINNOW_INLINE Floats loadRows(const Int8Rows& rows, int64_t row, int64_t column, int64_t count) {
    if constexpr (IsInt8) return widened(at<uint8_t>(rows, row, column), count) - rows.quant.zeroPoint;
    return count >= kLanes ? load(at<float>(rows, row, column)) : Lanes(count).load(at<float>(rows, row, column));
}

/// Rounds and stores all of y. scaled(block, row, column, count) gives a vector of its values, divided by its scale.
template <class Scaled>
MINNOW_INLINE void roundEach(const Int8Block& given, Scaled scaled) {
    const Rounding round(given.y.quant, given.low, given.high);
    forEachOfBlock(given, [&](const Int8Block& block, int64_t r, int64_t c, int64_t count) MINNOW_LAMBDA {
        Floats x[4] = {};
        MINNOW_UNROLL
        for (int v = 0; v < 4; ++v) {
            if (v * kLanes < count) x[v] = scaled(block, r, c + v * kLanes, count - v * kLanes);
        }
        storeBytes(at<uint8_t>(block.y, r, c), round(x), count);
    });
}

void quantize(const Int8Block& given) {
    roundEach(given, [](const Int8Block& block, auto... place)
                         MINNOW_LAMBDA { return loadRows<false>(block.a, place...) / block.y.quant.scale; });
}

void dequantize(const Int8Block& given) {
    forEachOfBlock(given, [](const Int8Block& block, int64_t r, int64_t c, int64_t count) MINNOW_LAMBDA {
        forEachVector(count, [&](int64_t i, auto lanes) MINNOW_LAMBDA {
            lanes.store(at<float>(block.y, r, c + i),
                        loadRows<true>(block.a, r, c + i, count - i) * block.a.quant.scale);
        });
    });
}

template <bool HasInt8>
void addOrMulWith(const Int8Block& given) {
    const float aFactor = given.a.quant.scale / given.y.quant.scale;
    const float bScale = HasInt8 ? given.b.quant.scale : 1;
    if (given.multiplies) {
        return roundEach(given, [factor = aFactor * bScale](const Int8Block& block, auto... place) MINNOW_LAMBDA {
            return loadRows<true>(block.a, place...) * loadRows<HasInt8>(block.b, place...) * factor;
        });
    }
    roundEach(given, [=, bFactor = bScale / given.y.quant.scale](const Int8Block& block, auto... place) MINNOW_LAMBDA {
        return loadRows<true>(block.a, place...) * aFactor + loadRows<HasInt8>(block.b, place...) * bFactor;
    });
}

void addOrMul(const Int8Block& block) {
    block.b.quant.scale != 0 ? addOrMulWith<true>(block) : addOrMulWith<false>(block);
}

MINNOW_INLINE Bytes lookedUp(Bytes x, const uint8_t* table) {
#if defined(__AVX512F__)
    // The table is read as 128 pairs of entries, first for the even bytes and then for the odd ones.
    using Pairs = Vec<uint16_t, 2 * kLanes>;
    const auto entries = [&](Pairs index) MINNOW_LAMBDA {
        const auto half = [&](const uint8_t* from) MINNOW_LAMBDA {
            return as<Pairs>(
                _mm512_permutex2var_epi16(loadAs<Longs>(from), as<Longs>(index >> 1), loadAs<Longs>(from + 64)));
        };
        return ((index & 128) != 0 ? half(table + 128) : half(table)) >> (index << 3 & 8);
    };
    return as<Bytes>((entries(as<Pairs>(x)) & 255) | entries(as<Pairs>(x) >> 8) << 8);
#elif defined(__AVX2__)
    Longs y{};
    MINNOW_UNROLL
    for (int part = 0; part < 16; ++part, x -= 16) {
        const Longs entries = _mm256_broadcastsi128_si256(loadAs<__m128i>(table + 16 * part));
        y |= _mm256_shuffle_epi8(entries, _mm256_adds_epu8(as<Longs>(x), _mm256_set1_epi8(0x70)));
    }
    return as<Bytes>(y);
#elif defined(__aarch64__)
    Bytes y{};
    MINNOW_UNROLL
    for (int part = 0; part < 4; ++part, x -= 64) y = vqtbx4q_u8(y, vld1q_u8_x4(table + 64 * part), x);
    return y;
#else
    for (int i = 0; i < kInt8Lanes; ++i) x[i] = table[x[i]];
    return x;
#endif
}

void lookUp(const Int8Block& given, const uint8_t* table) {
    forEachOfBlock(given, [&](const Int8Block& block, int64_t r, int64_t c, int64_t count) MINNOW_LAMBDA {
        storeBytes(at<uint8_t>(block.y, r, c), lookedUp(loadBytes(at<uint8_t>(block.a, r, c), count), table), count);
    });
}

/// The bit patterns of absolute values sort as the values do, with NaN last. So a row that holds a NaN or an infinity
/// gets that as its scale.
float quantizeRow(const float* x, int64_t count, uint8_t* y) {
    Ints maxima{};
    forEachVector(count, [&](int64_t i, auto lanes) MINNOW_LAMBDA {
        const Ints magnitude = bitsOf(fabs(lanes.load(x + i)));
        maxima = magnitude > maxima ? magnitude : maxima;
    });
    auto max = as<int32_t>(0x1p-100F);
    for (int i = 0; i < kLanes; ++i) max = maxima[i] > max ? maxima[i] : max;
    roundEach({{y, 0, {1, 128}}, 1, count, {const_cast<float*>(x), 0, {}}},
              [factor = 127 / as<float>(max)](const Int8Block& block, auto... place)
                  MINNOW_LAMBDA { return loadRows<false>(block.a, place...) * factor; });
    return as<float>(max) / 127;
}

/// Packs up to four adjacent k of each column into one word, and turns the values from uint8 into int8.
void packWords(const uint8_t* __restrict b, int64_t rowStride, int64_t columnStride, int64_t rows, int64_t columns,
               uint32_t* __restrict words) {
    constexpr uint32_t kSigns = 0x80808080;
    if (rows == 4 && rowStride == 1) {
        for (int64_t c = 0; c < columns; ++c) words[c] = loadAs<uint32_t>(b + c * columnStride) ^ kSigns;
    } else if (rows == 4 && columnStride == 1) {
        for (int64_t c = 0; c < columns; ++c)
            words[c] =
                (b[c] | b[c + rowStride] << 8 | b[c + 2 * rowStride] << 16 | uint32_t{b[c + 3 * rowStride]} << 24) ^
                kSigns;
    } else {
        for (int64_t c = 0; c < columns; ++c) {
            words[c] = 0;
            for (int64_t k = 0; k < rows; ++k) words[c] |= (b[k * rowStride + c * columnStride] ^ 128U) << 8 * k;
        }
    }
}

void pack(const uint8_t* b, int64_t rowStride, int64_t columnStride, int64_t depth, int64_t columns, int64_t width,
          int64_t unit, std::byte* panel) {
    Ints sums[4] = {};
    uint32_t words[kInt8Lanes] = {};
    auto* to = reinterpret_cast<uint32_t*>(panel + kColumnHeaderBytes * width);
    for (int64_t k = 0; k < depth || k % unit != 0; k += 4) {
        packWords(b + k * rowStride, rowStride, columnStride, minOf(depth - k, 4), columns, words);
        for (int64_t v = 0; v * kLanes < width; ++v) {
            const auto x = loadAs<Ints>(words + v * kLanes);
            sums[v] += (x << 24 >> 24) + (x << 16 >> 24) + (x << 8 >> 24) + (x >> 24);
            if (unit == 4) __builtin_memcpy(to + k / 4 * width + v * kLanes, &x, sizeof x);
        }
        for (int64_t c = 0; unit == 8 && c < width; ++c) to[(k / 8 * width + c) * 2 + k / 4 % 2] = words[c];
    }
    __builtin_memcpy(panel, sums, width * sizeof(int32_t));
}

void int8MaxPool(const Int8WindowRow& given) {
    const Int8WindowRow row = given;  // The row is copied so that no store can alias it.
    for (int64_t pixel = 0; pixel < row.pixels; ++pixel) {
        auto* y = reinterpret_cast<uint8_t*>(row.results.y) + pixel * row.results.yStride;
        for (int64_t channel = 0; channel < row.channels; channel += kInt8Lanes) {
            Bytes max{};
            for (int64_t i = 0, line = row.down.start; i < row.down.kernel; ++i, line += row.down.dilation) {
                int64_t column = row.across.start + pixel * row.stride;
                for (int64_t k = 0; k < row.across.kernel && isWithin(line, row.down.size);
                     ++k, column += row.across.dilation) {
                    if (isWithin(column, row.across.size))
                        max = maxOf(max,
                                    loadAs<Bytes>(row.x + line * row.down.step + column * row.across.step + channel));
                }
            }
            storeBytes(y + channel, max, row.channels - channel);
        }
    }
}

}  // namespace

const Int8Kernels kInt8Kernels{quantize, dequantize, lookUp, addOrMul, quantizeRow, pack, int8MaxPool};

}  // namespace minnow::impl::cpu::MINNOW_ISA
