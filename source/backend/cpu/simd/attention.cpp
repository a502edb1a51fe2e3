// The microkernels of flash attention and of the rotary position embedding. One algorithm serves prefill and decoding:
// a block of keys is transposed in the cache, and a few queries at a time go through a GEMM, a softmax and a second
// GEMM. Every sum runs in one order whatever the tile, so a query's bits do not depend on how a prompt is cut.

#include "backend/cpu/microkernels/attention.hpp"

#include <utility>

#include "backend/cpu/simd/halves.hpp"
#include "backend/cpu/simd/int8_vec.hpp"
#include "backend/cpu/simd/maths.hpp"
#include "backend/cpu/simd/microkernel_table.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {
namespace {

constexpr int kTileHeight = 6;
constexpr int kTileVectors = kRegisters / 8;
constexpr int64_t kPanelWidth = kTileVectors * kLanes;
/// This many queries go through the three steps together.
constexpr int64_t kBandRows = 4 * kTileHeight;
constexpr int64_t kScoreStride = kKeyBlock + 16;
constexpr float kInfinity = __builtin_inff();
constexpr float kLowest = -__FLT_MAX__;

MINNOW_INLINE int64_t greaterOf(int64_t a, int64_t b) { return a > b ? a : b; }
MINNOW_INLINE int64_t padded(int64_t count, int64_t unit = kLanes) { return (count + unit - 1) / unit * unit; }

/// Returns the vector whose lane i is the lane source(i) of a followed by b.
template <class Source>
MINNOW_INLINE Floats shuffled(Floats a, Floats b, Source /*source*/) {
    return [&]<int... I>(std::integer_sequence<int, I...>) MINNOW_LAMBDA {
        return __builtin_shufflevector(a, b, Source()(I)...);
    }(std::make_integer_sequence<int, kLanes>());
}

/// Combines all lanes, and returns the result in each.
template <int Step = kLanes / 2, class Combine>
MINNOW_INLINE Floats acrossLanes(Floats x, Combine combine) {
    x = combine(x, shuffled(x, x, [](int i) { return i ^ Step; }));
    if constexpr (Step > 1) return acrossLanes<Step / 2>(x, combine);
    return x;
}
MINNOW_INLINE Floats laneMaximum(Floats x) {
    return acrossLanes(x, [](Floats a, Floats b) MINNOW_LAMBDA { return atLeast(a, b); });
}
MINNOW_INLINE Floats laneSum(Floats x) {
    return acrossLanes(x, [](Floats a, Floats b) MINNOW_LAMBDA { return a + b; });
}

/// Returns e^x for x <= 0, and exactly 1 for 0. A result under e^-64 is 0, so that no product with it is subnormal.
MINNOW_INLINE Floats weightOf(Floats x) {
    constexpr float kLog2E = 1.44269504F;
    constexpr float kRounder = 0x1.8p23F + 127;
    const Floats shifted = x * kLog2E + kRounder;
    const Floats r = x * kLog2E - (shifted - kRounder);
    const Floats power = polynomial(r, 1.0, 0.693146978, 0.240222421, 0.0555073374, 0.00967151289, 0.00132647272);
    return x < -64 ? Floats{} : power * fromBits(bitsOf(shifted) << 23);
}

MINNOW_INLINE Floats loadRow(const float* from) { return load(from); }
MINNOW_INLINE Floats loadRow(const uint16_t* from) { return loadHalves(reinterpret_cast<const std::byte*>(from)); }
MINNOW_INLINE Floats loadRow(const float* from, int64_t count) { return Lanes(count).load(from); }
MINNOW_INLINE Floats loadRow(const uint8_t* from, int64_t count) { return widened(from, count); }
MINNOW_INLINE Floats loadRow(const uint16_t* from, int64_t count) {
    if (count >= kLanes) return loadRow(from);
    uint16_t halves[kLanes] = {};
    for (int64_t i = 0; i < count; ++i) halves[i] = from[i];
    return loadRow(halves);
}

/// Calls body(row) with a pointer of the right type to the row of this key.
template <class Body>
MINNOW_INLINE void withRow(const KvRows& rows, int64_t key, Body body) {
    if (rows.isFp16) return body(static_cast<const uint16_t*>(rows.data) + key * rows.stride);
    body(static_cast<const float*>(rows.data) + key * rows.stride);
}

/// Prefetches the same place in the next block of keys.
template <class T>
MINNOW_INLINE void prefetchNextBlock(const T* at, int64_t stride) {
    __builtin_prefetch(at + kKeyBlock * stride, 0, 2);
}

/// y[r * yStride + c] = sum_k a[r * aStride + k] * b[k * bStride + c], for whole vectors of columns.
template <class T>
struct SmallGemm {
    const float* a;
    int64_t aStride;
    const T* b;
    int64_t bStride;
    float* y;
    int64_t yStride;
    int64_t depth;
};

/// Computes the rows [first, end) in tiles, and the rest of them in one lower tile.
template <bool Streams, int Vectors, int Rows = kTileHeight, class T>
[[gnu::noinline]] void multiplyRows(const SmallGemm<T>& gemm, int64_t first, int64_t end) {
    for (; first + Rows <= end; first += Rows) {
        Floats acc[Rows][Vectors] = {};
        const float* a = gemm.a + first * gemm.aStride;
        const T* b = gemm.b;
        _Pragma("GCC unroll 2") for (int64_t k = 0; k < gemm.depth; ++k, b += gemm.bStride) {
            Floats row[Vectors];
            MINNOW_UNROLL
            for (int v = 0; v < Vectors; ++v) {
                row[v] = loadRow(b + v * kLanes);
                if (Streams && v * kLanes * sizeof(T) % 64 == 0) prefetchNextBlock(b + v * kLanes, gemm.bStride);
            }
            MINNOW_UNROLL
            for (int r = 0; r < Rows; ++r) {
                const Floats x = splat(a[r * gemm.aStride + k]);
                MINNOW_UNROLL
                for (int v = 0; v < Vectors; ++v) acc[r][v] += x * row[v];
            }
        }
        const int64_t yStride = gemm.yStride;
        float* y = gemm.y + first * yStride;
        MINNOW_UNROLL
        for (int i = 0; i < Rows * Vectors; ++i)
            store(y + i / Vectors * yStride + i % Vectors * kLanes, acc[i / Vectors][i % Vectors]);
    }
    if constexpr (Rows > 1) {
        if (first < end) multiplyRows<Streams, Vectors, Rows - 1>(gemm, first, end);
    }
}

/// Computes the first `columns` columns, up to the width of a panel. If it `Streams`, b lies in the KV cache.
template <bool Streams, int Vectors = kTileVectors, class T>
MINNOW_INLINE void multiplyPanel(const SmallGemm<T>& gemm, int64_t rows, int64_t columns) {
    if constexpr (Vectors > 1) {
        if (columns <= (Vectors - 1) * kLanes) return multiplyPanel<Streams, Vectors - 1>(gemm, rows, columns);
    }
    multiplyRows<Streams, Vectors>(gemm, 0, rows);
}

/// Loads four floats from each of kLanes / 4 places that lie `stride` apart.
MINNOW_INLINE Floats loadFours(const float* from, [[maybe_unused]] int64_t stride) {
#if defined(__AVX512F__)
    __m512 x = _mm512_maskz_broadcast_f32x4(UINT16_MAX, _mm_loadu_ps(from));
    MINNOW_UNROLL
    for (int i = 1; i < 4; ++i) x = _mm512_mask_broadcast_f32x4(x, 0xf << 4 * i, _mm_loadu_ps(from + i * stride));
    return x;
#elif defined(__AVX2__)
    return _mm256_loadu2_m128(from + stride, from);
#else
    return load(from);
#endif
}

/// Transposes kLanes rows into as many columns of a panel. It reads and writes up to a multiple of four of `depth`.
MINNOW_INLINE void transposeKeys(const float* from, int64_t stride, int64_t depth, float* to) {
    const auto low = [](Floats a, Floats b) MINNOW_LAMBDA {
        return shuffled(a, b, [](int i) { return i / 4 * 4 + i % 4 / 2 + i % 2 * kLanes; });
    };
    const auto high = [](Floats a, Floats b) MINNOW_LAMBDA {
        return shuffled(a, b, [](int i) { return i / 4 * 4 + i % 4 / 2 + i % 2 * kLanes + 2; });
    };
    for (int64_t d = 0; d < depth; d += 4, to += 4 * kPanelWidth) {
        Floats x[4];
        MINNOW_UNROLL
        for (int i = 0; i < 4; ++i) x[i] = loadFours(from + i * stride + d, 4 * stride);
        store(to, low(low(x[0], x[2]), low(x[1], x[3])));
        store(to + kPanelWidth, high(low(x[0], x[2]), low(x[1], x[3])));
        store(to + 2 * kPanelWidth, low(high(x[0], x[2]), high(x[1], x[3])));
        store(to + 3 * kPanelWidth, high(high(x[0], x[2]), high(x[1], x[3])));
    }
}

/// Returns the masks, as 0 or not, or the biases of the `count` keys from `key` on. Other lanes have any value.
template <class T>
MINNOW_INLINE Floats loadForKeys(const T* row, int64_t step, int64_t key, int64_t count) {
    if (step == 1) return loadRow(row + key, count);
    float lanes[kLanes] = {};
    for (int64_t i = 0; i < minOf(count, kLanes); ++i) lanes[i] = row[(key + i) * step];
    return load(lanes);
}

/// Merges one query's partial results. The one with the lower maximum is scaled to the other's.
MINNOW_INLINE void mergeRow(const float* partial, float* total, int64_t stride) {
    const int64_t last = stride - kLanes;
    const bool rises = partial[last] > total[last];
    const float* higher = rises ? partial : total;
    const float* lower = rises ? total : partial;
    const Floats maximum = load(higher + last);
    const Floats factor = weightOf(load(lower + last) - maximum);
    for (int64_t c = 0; c < last; c += kLanes) store(total + c, load(lower + c) * factor + load(higher + c));
    store(total + last, maximum);
}

[[gnu::noinline]] void mergeRows(const float* partial, float* total, int64_t stride, int64_t rows) {
    for (int64_t r = 0; r < rows; ++r) mergeRow(partial + r * stride, total + r * stride, stride);
}

/// The work of a job on one block of keys. Keys are counted from the start of the block.
class KeyBlock {
public:
    KeyBlock(const AttentionJob& job, int64_t block, float* scratch)
        : job_(job),
          start_(block * kKeyBlock),
          keyPanels_(scratch),
          scores_(keyPanels_ + kKeyBlock * padded(job.k.depth)),
          partial_(scores_ + kBandRows * kScoreStride),
          valuePanels_(partial_ + kBandRows * job.partialStride),
          packsValues_(job.rows > 2 * kTileHeight || job.v.depth % kLanes != 0) {}

    static int64_t scratch(const AttentionJob& job) {
        return kKeyBlock * padded(job.k.depth) + kBandRows * (kScoreStride + job.partialStride) +
               greaterOf(kKeyBlock * padded(job.v.depth, kPanelWidth), kLanes * padded(job.k.depth));
    }

    void attend(bool merges, float* result) const {
        const Keys all = seenBy(0, job_.rows);
        if (!all.isEmpty()) packKeys(all);
        if (!all.isEmpty() && packsValues_) packValues(all);
        const int64_t stride = job_.partialStride;
        for (int64_t row = 0; row < job_.rows; row += kBandRows, result += kBandRows * stride) {
            const int64_t rows = minOf(kBandRows, job_.rows - row);
            const Keys keys = seenBy(row, rows);
            if (keys.isEmpty() && merges) continue;
            float* partial = merges ? partial_ : result;
            score(row, rows, keys);
            softmax(job_.queries + row, rows, keys, partial + stride - 2 * kLanes);
            weighValues(rows, keys, partial);
            if (merges) mergeRows(partial, result, stride, rows);
        }
    }

private:
    struct Keys {
        int64_t first;
        int64_t end;

        bool isEmpty() const { return end <= first; }
        int64_t firstOfPanel() const { return first / kPanelWidth * kPanelWidth; }
    };

    /// Returns the smallest range that has all the keys of the block which these queries see.
    Keys seenBy(int64_t row, int64_t rows) const {
        Keys keys{kKeyBlock, 0};
        for (const Query* query = job_.queries + row; query != job_.queries + row + rows; ++query) {
            const Keys own{greaterOf(query->first - start_, 0), minOf(query->end - start_, kKeyBlock)};
            if (!own.isEmpty()) keys = {minOf(keys.first, own.first), greaterOf(keys.end, own.end)};
        }
        return keys.isEmpty() ? Keys{0, 0} : keys;
    }

    void packKeys(Keys keys) const {
        const KvRows k = job_.k;
        const int64_t width = padded(k.depth);
        for (int64_t key = keys.firstOfPanel(); key < keys.end; key += kLanes) {
            float* to = keyPanels_ + key / kPanelWidth * kPanelWidth * width + key % kPanelWidth;
            const int64_t count = minOf(keys.end - key, kLanes);
            // The rows are first converted and padded, in the memory that the values take afterwards.
            float* const rows = valuePanels_;
            withRow(k, start_ + key, [&](const auto* from) MINNOW_LAMBDA {
                for (int64_t i = 0; i < count; ++i, from += k.stride) {
                    for (int64_t d = 0; d < k.depth; d += kLanes) {
                        prefetchNextBlock(from + d, k.stride);
                        store(rows + i * width + d, loadRow(from + d, k.depth - d));
                    }
                }
            });
            for (int64_t at = count * width; at < kLanes * width; at += kLanes) store(rows + at, Floats{});
            transposeKeys(rows, width, k.depth, to);
        }
    }

    void packValues(Keys keys) const {
        const KvRows v = job_.v;
        withRow(v, start_ + keys.first, [&, panels = valuePanels_](const auto* from) MINNOW_LAMBDA {
            for (int64_t key = keys.first; key < keys.end; ++key, from += v.stride) {
                for (int64_t c = 0; c < v.depth; c += kLanes) {
                    store(panels + (c / kPanelWidth * kKeyBlock + key) * kPanelWidth + c % kPanelWidth,
                          loadRow(from + c, v.depth - c));
                }
            }
        });
    }

    void score(int64_t row, int64_t rows, Keys keys) const {
        const int64_t depth = job_.k.depth;
        for (int64_t key = keys.firstOfPanel(); key < keys.end; key += kPanelWidth) {
            const float* panel = keyPanels_ + key * padded(depth);
            multiplyPanel<false>(
                SmallGemm<float>{job_.q + row * depth, depth, panel, kPanelWidth, scores_ + key, kScoreStride, depth},
                rows, keys.end - key);
        }
    }

    /// Applies the soft cap, the mask, the bias and the query's range to its scores, in the vectors of `keys`.
    MINNOW_INLINE void adjust(const Query query, Keys keys, float* scores) const {
        const auto update = [&](int64_t first, int64_t end, auto function) MINNOW_LAMBDA {
            for (int64_t key = first & -kLanes; key < end; key += kLanes)
                store(scores + key, function(load(scores + key), key));
        };
        const auto loadAt = [start = start_, &keys](const auto* row, int64_t step, int64_t key)
                                MINNOW_LAMBDA { return loadForKeys(row, step, start + key, keys.end - key); };
        if (const float cap = job_.softCap; cap > 0)
            update(keys.first, keys.end, [&](Floats s, int64_t) MINNOW_LAMBDA { return tanh(s / cap) * cap; });
        if (query.mask) {
            update(keys.first, keys.end, [&, step = job_.maskStep, fill = job_.fill](Floats s, int64_t key) {
                return loadAt(query.mask, step, key) == 0 ? splat(fill) : s;
            });
        }
        if (query.bias) {
            update(keys.first, keys.end,
                   [&, step = job_.biasStep](Floats s, int64_t key) { return s + loadAt(query.bias, step, key); });
        }
        const auto first = static_cast<int>(minOf(greaterOf(query.first - start_, 0), keys.end));
        const auto end = static_cast<int>(minOf(greaterOf(query.end - start_, keys.first), keys.end));
        update(keys.first, first, [&](Floats s, int64_t key) MINNOW_LAMBDA {
            return kLaneNumbers < static_cast<int>(first - key) ? splat(-kInfinity) : s;
        });
        update(end, padded(keys.end), [&](Floats s, int64_t key) MINNOW_LAMBDA {
            return kLaneNumbers < static_cast<int>(end - key) ? s : splat(-kInfinity);
        });
    }

    /// Turns the scores into weights, and stores their sum and the largest score at `sums`. The maxima have a loop of
    /// their own, so that no exponential waits for one.
    void softmax(const Query* queries, int64_t rows, Keys keys, float* sums) const {
        const int64_t first = keys.first & -kLanes;
        const int64_t stride = job_.partialStride;
        for (int64_t r = 0; r < rows; ++r) {
            float* scores = scores_ + r * kScoreStride;
            adjust(queries[r], keys, scores);
            Floats largest = splat(kLowest);
            for (int64_t key = first; key < keys.end; key += kLanes) largest = atLeast(largest, load(scores + key));
            store(sums + r * stride + kLanes, laneMaximum(largest));
        }
        for (int64_t r = 0; r < rows; ++r, sums += stride) {
            float* scores = scores_ + r * kScoreStride;
            const Floats largest = load(sums + kLanes);
            Floats sum{};
            for (int64_t key = first; key < keys.end; key += kLanes) {
                const Floats weights = weightOf(load(scores + key) - largest);
                store(scores + key, weights);
                sum += weights;
            }
            sum = laneSum(sum);
            store(sums, sum);
            if (!job_.zeroesNaN || !__builtin_isnan(sum[0])) continue;
            // Only the sum keeps the NaN, so that normalize() can tell it from a NaN among the values.
            for (int64_t key = first; key < keys.end; key += kLanes) store(scores + key, Floats{});
            store(sums + kLanes, splat(kLowest));
        }
    }

    void weighValues(int64_t rows, Keys keys, float* partial) const {
        const KvRows& v = job_.v;
        for (int64_t c = 0; c < v.depth; c += kPanelWidth) {
            const auto by = [&]<class T>(const T* values, int64_t stride) MINNOW_LAMBDA {
                return SmallGemm<T>{scores_ + keys.first, kScoreStride,         values, stride, partial + c,
                                    job_.partialStride,   keys.end - keys.first};
            };
            if (packsValues_) {
                const float* panel = valuePanels_ + c * kKeyBlock + keys.first * kPanelWidth;
                multiplyPanel<false>(by(panel, kPanelWidth), rows, v.depth - c);
            } else {
                withRow(v, start_ + keys.first, [&](const auto* values) MINNOW_LAMBDA {
                    multiplyPanel<true>(by(values + c, v.stride), rows, v.depth - c);
                });
            }
        }
    }

    const AttentionJob& job_;
    const int64_t start_;
    float* const keyPanels_;
    float* const scores_;
    float* const partial_;
    float* const valuePanels_;
    /// A few queries read the values in place. For more it pays to have them dense, aligned and in fp32.
    const bool packsValues_;
};

void attend(const AttentionJob& job, int64_t block, bool merges, float* partial, float* scratch) {
    KeyBlock(job, block, scratch).attend(merges, partial);
}

void merge(const AttentionJob& job, const float* partial, float* total) {
    mergeRows(partial, total, job.partialStride, job.rows);
}

void trim(const AttentionJob& job) {
    // Masks use -inf or the lowest float. Beside any key that is not hidden, either leaves a weight of exactly 0.
    constexpr float kHidden = -1e38F;
    for (Query* query = job.queries; query != job.queries + job.rows; ++query) {
        const auto hides = [&](int64_t key) MINNOW_LAMBDA {
            const float fill = query->mask && query->mask[key * job.maskStep] == 0 ? job.fill : 0;
            return fill + (query->bias ? query->bias[key * job.biasStep] : 0) < kHidden;
        };
        const auto hidesVector = [&](int64_t key) MINNOW_LAMBDA {
            Floats sum = query->bias ? loadForKeys(query->bias, job.biasStep, key, kLanes) : Floats{};
            if (query->mask) sum = loadForKeys(query->mask, job.maskStep, key, kLanes) == 0 ? sum + job.fill : sum;
            return isAll(sum < kHidden);
        };
        int64_t first = query->first;
        int64_t end = query->end;
        while (end - first >= kLanes && hides(end - 1) && hidesVector(end - kLanes)) end -= kLanes;
        while (first < end && hides(end - 1)) --end;
        if (end <= first) continue;
        while (end - first >= kLanes && hides(first) && hidesVector(first)) first += kLanes;
        query->first = first;
        query->end = end;
    }
}

void normalize(const AttentionJob& job, const float* total, int64_t step, int64_t rows, float* y, int64_t yStride) {
    const float ofNoWeights = job.zeroesNaN ? 0 : __builtin_nanf("");
    for (int64_t r = 0; r < rows; ++r, total += step, y += yStride) {
        const float sum = total[job.partialStride - 2 * kLanes];
        const float factor = sum > 0 ? 1 / sum : ofNoWeights;
        forEachVector(job.v.depth, [&](int64_t c, auto lanes) { lanes.store(y + c, load(total + c) * factor); });
    }
}

void rope(const RopeBlock& given) {
    const RopeBlock block = given;  // The block is copied so that no store can alias it.
    const int64_t pairs = block.pairs;
    const int64_t second = block.isPerPair ? 0 : pairs;
    for (int64_t r = 0; r < block.rows; ++r) {
        const float* x = block.x.data + r * block.x.rowStride;
        const float* cosines = block.cosines.data + r * block.cosines.rowStride;
        const float* sines = block.sines.data + r * block.sines.rowStride;
        float* y = block.y + r * block.yStride;
        if (block.interleaved) {
            forEachVector(2 * pairs, [&](int64_t c, auto lanes) MINNOW_LAMBDA {
                const auto entries = [&](const float* table) MINNOW_LAMBDA {
                    if (!block.isPerPair) return lanes.load(table + c);
                    const Floats half = Lanes(pairs - c / 2).load(table + c / 2);
                    return shuffled(half, half, [](int i) { return i / 2; });
                };
                const Floats own = lanes.load(x + c);
                const Floats other = shuffled(own, -own, [](int i) { return i % 2 == 0 ? kLanes + i + 1 : i - 1; });
                lanes.store(y + c, own * entries(cosines) + other * entries(sines));
            });
        } else {
            forEachVector(pairs, [&](int64_t c, auto lanes) MINNOW_LAMBDA {
                const Floats a = lanes.load(x + c);
                const Floats b = lanes.load(x + pairs + c);
                lanes.store(y + c, a * lanes.load(cosines + c) - b * lanes.load(sines + c));
                lanes.store(y + pairs + c, b * lanes.load(cosines + second + c) + a * lanes.load(sines + second + c));
            });
        }
        forEachVector(block.columns - 2 * pairs, [&](int64_t c, auto lanes) MINNOW_LAMBDA {
            lanes.store(y + 2 * pairs + c, lanes.load(x + 2 * pairs + c));
        });
    }
}

}  // namespace

const AttentionKernels kAttentionKernels{KeyBlock::scratch, trim, attend, merge, normalize, rope};

}  // namespace minnow::impl::cpu::MINNOW_ISA
