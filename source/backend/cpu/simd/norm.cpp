// The microkernels of the norms and Softmax. Each is written once, over a strip of lines whose statistics fill one
// vector, a lane for each line. So even short rows share their square roots, divisions and logarithms.

#include "backend/cpu/microkernels/norm.hpp"

#include <utility>

#include "backend/cpu/simd/maths.hpp"
#include "backend/cpu/simd/microkernel_table.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {
namespace {

struct Total {
    static constexpr float kStart = 0;
    MINNOW_INLINE static Floats of(Floats a, Floats b) { return a + b; }
};

/// This maximum may miss a NaN.
struct Peak {
    static constexpr float kStart = -__builtin_inff();
    MINNOW_INLINE static Floats of(Floats a, Floats b) { return atLeast(a, b); }
};

/// Reduces item(0) to item(count - 1). Four accumulators hide the latency, and short partial sums keep the rounding
/// error of a long line small.
template <class Op>
MINNOW_INLINE Floats fold(int64_t count, Floats total, auto item) {
    int64_t i = 0;
    while (i + 4 <= count) {
        Floats acc[4] = {splat(Op::kStart), splat(Op::kStart), splat(Op::kStart), splat(Op::kStart)};
        for (const int64_t end = minOf(i + 256, count); i + 4 <= end; i += 4) {
            MINNOW_UNROLL
            for (int j = 0; j < 4; ++j) acc[j] = Op::of(acc[j], item(i + j));
        }
        total = Op::of(total, Op::of(Op::of(acc[0], acc[1]), Op::of(acc[2], acc[3])));
    }
    _Pragma("GCC unroll 1") for (; i < count; ++i) total = Op::of(total, item(i));
    return total;
}

/// Reduces each pair of adjacent lanes: those of `a` into the first half of the result, and those of `b` into the rest.
template <class Op, int... Lane>
MINNOW_INLINE Floats foldPairs(Floats a, Floats b, std::integer_sequence<int, Lane...> /*lanes*/) {
    return Op::of(__builtin_shufflevector(a, b, (2 * Lane)...), __builtin_shufflevector(a, b, (2 * Lane + 1)...));
}

/// Returns in lane i the reduction across vectors[i], for `count` vectors, which it overwrites.
template <class Op>
[[gnu::noinline]] Floats foldEach(Floats* vectors, int64_t count) {
    constexpr auto kEach = std::make_integer_sequence<int, kLanes>();
    const auto levels = [&](int64_t left) MINNOW_LAMBDA {
        MINNOW_UNROLL
        for (int level = 1; level < kLanes; level *= 2, left = (left + 1) / 2) {
            for (int64_t i = 0; i < left; i += 2)
                vectors[i / 2] = foldPairs<Op>(vectors[i], vectors[minOf(i + 1, left - 1)], kEach);
        }
        return vectors[0];
    };
    return count == kLanes ? levels(kLanes) : count == 1 ? levels(1) : levels(count);
}

/// One vector of a block.
template <class L>
struct Spot {
    const LineBlock& block;
    int64_t row;
    int64_t column;
    L lanes;

    MINNOW_INLINE Floats x() const { return lanes.load(block.x + row * block.xStride + column); }
    MINNOW_INLINE Floats y() const { return lanes.load(block.y + row * block.yStride + column); }
    MINNOW_INLINE Floats of(const FloatView& view) const {
        const float* start = view.data + row * view.rowStride;
        return view.columnStride == 0 ? splat(*start) : lanes.load(start + column);
    }
    MINNOW_INLINE Floats store(Floats y) const {
        lanes.store(block.y + row * block.yStride + column, y);
        return y;
    }
};

// A strip is `count` lines from the line `first` on. reduce() reduces term(spot, a) over each line, and each() calls
// body(spot, a, b) for every vector. There, each lane of `a` and `b` has the value that was given for its line.

struct RowStrip {
    const LineBlock& block;
    int64_t first;
    int64_t count;

    MINNOW_INLINE int64_t length() const { return block.columns; }

    MINNOW_INLINE Floats heads() const {
        float heads[kLanes] = {};
        for (int64_t i = 0; i < count; ++i) heads[i] = block.x[(first + i) * block.xStride];
        return load(heads);
    }

    template <class Op>
    MINNOW_INLINE Floats reduce(Op /*op*/, Floats given, auto term) const {
        const int64_t whole = block.columns / kLanes;
        const auto left = static_cast<int32_t>(block.columns % kLanes);
        float as[kLanes];
        store(as, given);
        Floats partials[kLanes];
        for (int64_t i = 0; i < count; ++i) {
            const Floats a = splat(as[i]);
            Floats rest = splat(Op::kStart);
            if (left > 0)
                rest = kLaneNumbers < left ? term(Spot<Lanes>{block, first + i, whole * kLanes, Lanes(left)}, a) : rest;
            partials[i] = fold<Op>(whole, rest, [&](int64_t vector) MINNOW_LAMBDA {
                return term(Spot<AllLanes>{block, first + i, vector * kLanes, {}}, a);
            });
        }
        return foldEach<Op>(partials, count);
    }

    MINNOW_INLINE void each(Floats a, Floats b, auto body) const {
        float given[2][kLanes];
        store(given[0], a);
        store(given[1], b);
        for (int64_t i = 0; i < count; ++i) {
            a = splat(given[0][i]);
            b = splat(given[1][i]);
            forEachVector(block.columns, [&]<class L>(int64_t column, L lanes)
                                             MINNOW_LAMBDA { body(Spot<L>{block, first + i, column, lanes}, a, b); });
        }
    }
};

struct ColumnStrip {
    const LineBlock& block;
    int64_t first;
    int64_t count;

    MINNOW_INLINE int64_t length() const { return block.rows; }
    MINNOW_INLINE Spot<Lanes> at(int64_t row) const { return {block, row, first, Lanes(count)}; }
    MINNOW_INLINE Floats heads() const { return at(0).x(); }

    template <class Op>
    MINNOW_INLINE Floats reduce(Op /*op*/, Floats a, auto term) const {
        return fold<Op>(block.rows, splat(Op::kStart), [&](int64_t row) MINNOW_LAMBDA { return term(at(row), a); });
    }

    MINNOW_INLINE void each(Floats a, Floats b, auto body) const {
        for (int64_t row = 0; row < block.rows; ++row) body(at(row), a, b);
    }
};

MINNOW_INLINE void forEachStrip(const LineBlock& given, auto body) {
    const LineBlock block = given;  // The block is copied so that no store can alias it.
    const int64_t lines = block.linesAreRows ? block.rows : block.columns;
    for (int64_t first = 0; block.linesAreRows && first < lines; first += kLanes)
        body(RowStrip{block, first, minOf(lines - first, kLanes)});
    for (int64_t first = 0; !block.linesAreRows && first < lines; first += kLanes)
        body(ColumnStrip{block, first, minOf(lines - first, kLanes)});
}

MINNOW_INLINE Floats peakOf(auto strip) {
    return strip.reduce(Peak(), Floats{}, [](auto at, Floats) MINNOW_LAMBDA { return at.x(); });
}

void plainSoftmax(const LineBlock& block) {
    forEachStrip(block, [](auto strip) MINNOW_LAMBDA {
        const Floats total = strip.reduce(
            Total(), peakOf(strip), [](auto at, Floats peak) MINNOW_LAMBDA { return at.store(exp(at.x() - peak)); });
        strip.each(1 / total, total, [](auto at, Floats share, Floats) MINNOW_LAMBDA { at.store(at.y() * share); });
    });
}

/// The maximum's term, which is 1, stays out of the sum, where it would round away all the far smaller terms.
void logSoftmax(const LineBlock& block) {
    forEachStrip(block, [](auto strip) MINNOW_LAMBDA {
        const Floats peaks = peakOf(strip);
        const Floats rest = strip.reduce(Total(), peaks, [](auto at, Floats peak) MINNOW_LAMBDA {
            return at.x() == peak ? Floats{} : exp(at.x() - peak);
        });
        const Floats ties = strip.reduce(
            Total(), peaks, [](auto at, Floats peak) MINNOW_LAMBDA { return at.x() == peak ? splat(1) : Floats{}; });
        strip.each(peaks, log1p(rest + (ties - 1)),
                   [](auto at, Floats peak, Floats total) MINNOW_LAMBDA { at.store((at.x() - peak) - total); });
    });
}

void softmaxLines(const LineBlock& block, bool isLog) { (isLog ? logSoftmax : plainSoftmax)(block); }

struct Moments {
    Floats mean;
    Floats variance;
};

/// The mean is summed relative to the line's first element, so its error is small beside the deviations.
MINNOW_INLINE Moments momentsOf(auto strip, bool centers) {
    const float share = 1 / static_cast<float>(strip.length());
    Floats mean{};
    if (centers) {
        mean = strip.heads();
        mean += share * strip.reduce(Total(), mean, [](auto at, Floats head) MINNOW_LAMBDA { return at.x() - head; });
    }
    const Floats squares = strip.reduce(
        Total(), mean, [](auto at, Floats center) MINNOW_LAMBDA { return (at.x() - center) * (at.x() - center); });
    return {mean, squares * share};
}

MINNOW_INLINE void standardizeStrip(auto strip, Floats means, Floats factors, const Affine& affine) {
    strip.each(means, factors, [&](auto at, Floats mean, Floats factor) MINNOW_LAMBDA {
        at.store(clamp((at.x() - mean) * factor * at.of(affine.scale) + at.of(affine.bias), splat(affine.low),
                       splat(affine.high)));
    });
}

void normalizeLines(const LineBlock& block, bool centers, float epsilon, const Affine& given) {
    const Affine affine = given;
    forEachStrip(block, [&](auto strip) MINNOW_LAMBDA {
        const Moments moments = momentsOf(strip, centers);
        standardizeStrip(strip, moments.mean, 1 / sqrt(moments.variance + epsilon), affine);
    });
}

void addMoments(const LineBlock& block, bool centers, double* sums, double* squares) {
    forEachStrip(block, [&](auto strip) MINNOW_LAMBDA {
        const Moments moments = momentsOf(strip, centers);
        const auto length = static_cast<double>(strip.length());
        for (int64_t i = 0; i < strip.count; ++i) {
            const double mean = moments.mean[i];
            sums[strip.first + i] += length * mean;
            squares[strip.first + i] += length * (mean * mean + moments.variance[i]);
        }
    });
}

void standardizeLines(const LineBlock& block, const float* means, const float* factors, const Affine& given) {
    const Affine affine = given;
    forEachStrip(block, [&](auto strip) MINNOW_LAMBDA {
        standardizeStrip(strip, load(means + strip.first), load(factors + strip.first), affine);
    });
}

}  // namespace

const NormKernels kNormKernels{softmaxLines, normalizeLines, addMoments, standardizeLines};

}  // namespace minnow::impl::cpu::MINNOW_ISA
