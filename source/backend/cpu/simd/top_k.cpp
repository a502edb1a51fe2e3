// The microkernel of TopK. It finds a threshold that few more than k elements reach, collects those, and sorts them.
// Every step takes linear time, and none but the collecting branches on the data.

#include "backend/cpu/simd/keys.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {
namespace {

/// The elements that may be among the best, in the order of their indices.
struct Candidates {
    int32_t* keys;
    int32_t* indices;
};

/// Combines all the lanes, and returns the result in each of them.
template <int Apart = kLanes / 2, class Combine>
MINNOW_INLINE Ints foldKeys(Ints x, Combine combine) {
    Ints other;
    MINNOW_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) other[lane] = x[lane ^ Apart];
    if constexpr (Apart > 1) return foldKeys<Apart / 2>(combine(x, other), combine);
    return combine(x, other);
}

/// Returns a bit for each lane in which the key is at least `threshold`.
MINNOW_INLINE uint32_t lanesReaching(Ints keys, int32_t threshold) {
#if defined(__AVX512F__)
    return _mm512_cmpge_epi32_mask(__builtin_bit_cast(__m512i, keys), _mm512_set1_epi32(threshold));
#elif defined(__AVX2__)
    return _mm256_movemask_ps(fromBits(keys >= threshold));
#elif defined(__SSE2__)
    return _mm_movemask_ps(fromBits(keys >= threshold));
#else
    const Ints bits = (keys >= threshold) & (1 << kLaneNumbers);
    return foldKeys(bits, [](Ints a, Ints b) MINNOW_LAMBDA { return a | b; })[0];
#endif
}

/// Stores the line's keys, padded to whole vectors with INT32_MIN. They are dealt out to `groups` groups, whose maxima
/// it stores too.
void findKeys(const TopKLine& line, int32_t* keys, int32_t* maxima, int32_t groups) {
    const int32_t flip = line.largest ? 0 : -1;
    const float* const x = line.x;
    const int64_t stride = line.stride;
    for (int32_t g = 0; g < groups; g += kLanes) storeKeys(maxima + g, INT32_MIN + Ints{});
    for (int32_t r = 0, g = 0, size = line.size; r < size; r += kLanes, g = g + kLanes < groups ? g + kLanes : 0) {
        Ints own = (keysOf(loadApart(x + r * stride, stride, size - r)) ^ flip) - flip;
        if (size - r < kLanes) own = kLaneNumbers < size - r ? own : INT32_MIN;
        storeKeys(keys + r, own);
        storeKeys(maxima + g, largerKeys(loadKeys(maxima + g), own));
    }
}

/// Returns a key that at least k of the maxima reach, and not many more unless they are equal. It bisects.
int32_t findThreshold(const int32_t* maxima, int32_t groups, int32_t k) {
    int64_t low = -kNanKey;
    int64_t high = kNanKey + 1;
    while (high - low > 1) {
        const auto middle = static_cast<int32_t>((low + high) >> 1);
        Ints counts{};
        for (int32_t g = 0; g < groups; g += kLanes) counts -= loadKeys(maxima + g) >= middle;
        const int32_t count = foldKeys(counts, [](Ints a, Ints b) MINNOW_LAMBDA { return a + b; })[0];
        if (count >= k && count <= k + k / 4 + 2) return middle;
        low = count >= k ? middle : low;
        high = count >= k ? high : middle;
    }
    return static_cast<int32_t>(low);
}

/// Moves the keys that reach the threshold to the front, and returns their number. Once it has k, it takes no more that
/// only equal the threshold.
int32_t collect(const TopKLine& line, int32_t threshold, Candidates to) {
    int32_t count = 0;
    for (int32_t r = 0, size = line.size, k = line.k; r < size; r += kLanes) {
        uint32_t lanes = lanesReaching(loadKeys(to.keys + r), threshold + (count >= k ? 1 : 0));
        for (; lanes != 0; lanes &= lanes - 1, ++count) {
            const int32_t index = r + __builtin_ctz(lanes);
            to.indices[count] = index;
            to.keys[count] = to.keys[index];
        }
    }
    return count;
}

/// Sorts a few candidates by counting, for each, those that go before it.
void sortByRank(Candidates all, int32_t count, int32_t* sorted) {
    for (int32_t first = 0; first < count; first += kLanes) {
        const Ints own = loadKeys(all.keys + first);
        const auto end = static_cast<int32_t>(minOf(first + kLanes, count));
        Ints ranks{};
        for (int32_t j = 0; j < first; ++j) ranks -= all.keys[j] >= own;
        for (int32_t j = first; j < end; ++j) ranks -= all.keys[j] - (j - first < kLaneNumbers) > own;
        for (int32_t j = end; j < count; ++j) ranks -= all.keys[j] > own;
        for (int32_t i = first; i < end; ++i) sorted[ranks[i - first]] = all.indices[i];
    }
}

/// Sorts the candidates in place with a radix sort, which is stable.
void sortByRadix(Candidates all, Candidates spare, int32_t count) {
    const auto digitOf = [](int32_t key, int pass)
                             MINNOW_LAMBDA { return static_cast<uint32_t>(key ^ INT32_MAX) >> 8 * pass & 255; };
    int32_t starts[4][256] = {};
    for (int32_t i = 0; i < count; ++i) {
        const int32_t key = all.keys[i];
        MINNOW_UNROLL
        for (int pass = 0; pass < 4; ++pass) ++starts[pass][digitOf(key, pass)];
    }
    for (int pass = 0; pass < 4; ++pass) {
        for (int32_t total = 0; int32_t& start : starts[pass]) start = (total += start) - start;
        const Candidates from = pass % 2 == 0 ? all : spare;
        const Candidates to = pass % 2 == 0 ? spare : all;
        for (int32_t i = 0; i < count; ++i) {
            const int32_t key = from.keys[i];
            const int32_t place = starts[pass][digitOf(key, pass)]++;
            to.keys[place] = key;
            to.indices[place] = from.indices[i];
        }
    }
}

}  // namespace

void topK(const TopKLine& line) {
    const int64_t length = (line.size / kLanes + 1) * kLanes;
    const Candidates all{line.scratch, line.scratch + length};
    const Candidates spare{line.scratch + 2 * length, line.scratch + 3 * length};
    // If the maxima of k groups reach a threshold, so do k elements. With more groups, the threshold is tighter.
    const auto groups = static_cast<int32_t>(minOf(4 * int64_t{line.k}, line.size) + kLanes - 1) / kLanes * kLanes;
    findKeys(line, all.keys, spare.keys, groups);
    const bool takesAll = line.size <= line.k + 2 * kLanes;
    const int32_t count = collect(line, takesAll ? -kNanKey : findThreshold(spare.keys, groups, line.k), all);
    const bool isFew = count <= 16 * kLanes;
    if (isFew) {
        sortByRank(all, count, spare.indices);
    } else {
        sortByRadix(all, spare, count);
    }
    const int32_t* sorted = isFew ? spare.indices : all.indices;
    for (int64_t i = 0, k = line.k, stride = line.yStride; i < k; ++i) line.y[i * stride] = sorted[i];
}

}  // namespace minnow::impl::cpu::MINNOW_ISA
