// The microkernels of the norms and Softmax. Each is a few passes over a strip of lines, whose statistics are
// vectors with a lane for each line. So even short rows share their square roots, divisions and logarithms.

#include "backend/cpu/microkernels/norm.hpp"

#include <type_traits>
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
MINNOW_INLINE Floats fold(int64_t count, auto item) {
    Floats total = splat(Op::kStart);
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
    /// The passes with the most arithmetic prefetch for the next block, so that memory is busy meanwhile.
    MINNOW_INLINE void prefetchX() const {
        __builtin_prefetch(block.x + row * block.xStride + column + block.xAhead, 0, 2);
    }
    MINNOW_INLINE void prefetchY() const {
        __builtin_prefetch(block.y + row * block.yStride + column + block.yAhead, 0, 2);
    }
    MINNOW_INLINE Floats store(Floats y) const {
        lanes.store(block.y + row * block.yStride + column, y);
        return y;
    }
};

template <class L>
MINNOW_INLINE Spot<L> spotOf(const LineBlock& block, int64_t row, int64_t column, L lanes) {
    return {block, row, column, lanes};
}

/// Returns how many columns of each row are taken along the row. The others are taken a column of vectors at a time, so
/// that the inner loop is a long one for short rows too.
MINNOW_INLINE int64_t alongRows(const LineBlock& block) {
    return block.columns < 4 * kLanes ? 0 : block.columns / kLanes * kLanes;
}

/// The passes over a block take at most this many lines, and keep a value for each in an array. No pass waits for the
/// result of a line that it has just done.
constexpr int64_t kMaxLines = 64;
using PerLine = float[kMaxLines];

/// Sets results[line] to the reduction of term(spot, given[line]) over the line.
template <class Op>
[[gnu::noinline]] void reduceLines(const LineBlock& lines, const float* given, float* results, auto term) {
    const LineBlock block = lines;  // The block is copied so that no store can alias it.
    for (int64_t column = 0; !block.linesAreRows && column < block.columns; column += kLanes) {
        const Lanes lanes(block.columns - column);
        const Floats a = load(given + column);
        store(results + column, fold<Op>(block.rows, [&](int64_t row) MINNOW_LAMBDA {
                  return term(spotOf(block, row, column, lanes), a);
              }));
    }
    if (!block.linesAreRows) return;
    Floats partials[kMaxLines];
    const int64_t whole = alongRows(block);
    for (int64_t row = 0; whole > 0 && row < block.rows; ++row) {
        const Floats a = splat(given[row]);
        partials[row] = fold<Op>(whole / kLanes, [&](int64_t i) MINNOW_LAMBDA {
            return term(spotOf(block, row, i * kLanes, AllLanes()), a);
        });
    }
    forEachVector(block.columns - whole, [&]<class L>(int64_t offset, L lanes) MINNOW_LAMBDA {
        const int64_t column = whole + offset;
        const auto left = static_cast<int32_t>(block.columns - column);
        for (int64_t row = 0; row < block.rows; ++row) {
            Floats item = term(spotOf(block, row, column, lanes), splat(given[row]));
            if (std::is_same_v<L, Lanes>) item = kLaneNumbers < left ? item : splat(Op::kStart);
            partials[row] = column == 0 ? item : Op::of(partials[row], item);
        }
    });
    for (int64_t row = 0; row < block.rows; row += kLanes)
        store(results + row, foldEach<Op>(partials + row, minOf(block.rows - row, kLanes)));
}

/// Stores formula(spot, a[line], b[line]) at every spot.
[[gnu::noinline]] void mapLines(const LineBlock& lines, const float* a, const float* b, auto given) {
    const LineBlock block = lines;  // These two are copied so that no store can alias them.
    const auto formula = given;

    const auto run = [&](auto valueAt) MINNOW_LAMBDA {
        const auto put = [&](int64_t row, int64_t column, auto lanes) MINNOW_LAMBDA {
            const auto spot = spotOf(block, row, column, lanes);
            spot.store(formula(spot, valueAt(a, row, column), valueAt(b, row, column)));
        };
        const int64_t whole = alongRows(block);
        for (int64_t row = 0; whole > 0 && row < block.rows; ++row) {
            for (int64_t column = 0; column < whole; column += kLanes) put(row, column, AllLanes());
        }
        forEachVector(block.columns - whole, [&](int64_t offset, auto lanes) MINNOW_LAMBDA {
            for (int64_t row = 0; row < block.rows; ++row) put(row, whole + offset, lanes);
        });
    };
    if (block.linesAreRows)
        return run([](const float* values, int64_t row, int64_t) MINNOW_LAMBDA { return splat(values[row]); });
    run([](const float* values, int64_t, int64_t column) MINNOW_LAMBDA { return load(values + column); });
}

/// The lines of a block from `first` on, of which there are at most kMaxLines.
struct Strip {
    LineBlock block;
    int64_t first;

    MINNOW_INLINE int64_t lines() const { return block.linesAreRows ? block.rows : block.columns; }
    MINNOW_INLINE int64_t length() const { return block.linesAreRows ? block.columns : block.rows; }

    /// Sets the values of each vector of lines to vectorAt(its first line).
    MINNOW_INLINE void set(float* values, auto vectorAt) const {
        for (int64_t line = 0; line < lines(); line += kLanes) store(values + line, vectorAt(line));
    }

    /// Returns the strip's part of a view of the whole block.
    MINNOW_INLINE FloatView partOf(FloatView view) const {
        view.data += first * (block.linesAreRows ? view.rowStride : view.columnStride);
        return view;
    }
};

MINNOW_INLINE void forEachStrip(const LineBlock& block, auto body) {
    for (int64_t first = 0, lines = Strip{block, 0}.lines(); first < lines; first += kMaxLines) {
        Strip strip{block, first};
        strip.block.x += first * (block.linesAreRows ? block.xStride : 1);
        strip.block.y += first * (block.linesAreRows ? block.yStride : 1);
        (block.linesAreRows ? strip.block.rows : strip.block.columns) = minOf(lines - first, kMaxLines);
        body(strip);
    }
}

void finishSoftmax(const Strip& strip, const float* peaks) {
    PerLine shares;
    reduceLines<Total>(strip.block, peaks, shares, [](auto at, Floats peak) MINNOW_LAMBDA {
        at.prefetchX();
        at.prefetchY();
        return at.store(exp(at.x() - peak));
    });
    strip.set(shares, [&](int64_t i) { return 1 / load(shares + i); });
    mapLines(strip.block, shares, shares, [](auto at, Floats share, Floats) MINNOW_LAMBDA { return at.y() * share; });
}

/// The maximum's term, which is 1, stays out of the sum, where it would round away all the far smaller terms.
void finishLogSoftmax(const Strip& strip, const float* peaks) {
    PerLine totals;
    PerLine ties;
    reduceLines<Total>(strip.block, peaks, totals, [](auto at, Floats peak) MINNOW_LAMBDA {
        at.prefetchX();
        at.prefetchY();
        return at.x() == peak ? Floats{} : exp(at.x() - peak);
    });
    reduceLines<Total>(strip.block, peaks, ties,
                       [](auto at, Floats peak) MINNOW_LAMBDA { return at.x() == peak ? splat(1) : Floats{}; });
    strip.set(totals, [&](int64_t i) { return log1p(load(totals + i) + (load(ties + i) - 1)); });
    mapLines(strip.block, peaks, totals,
             [](auto at, Floats peak, Floats total) MINNOW_LAMBDA { return (at.x() - peak) - total; });
}

void softmaxLines(const LineBlock& block, bool isLog) {
    PerLine peaks = {};
    forEachStrip(block, [&](const Strip& strip) {
        reduceLines<Peak>(strip.block, peaks, peaks, [](auto at, Floats) MINNOW_LAMBDA { return at.x(); });
        (isLog ? finishLogSoftmax : finishSoftmax)(strip, peaks);
    });
}

/// The mean is summed relative to the line's first element, so its error is small beside the deviations.
void findMoments(const Strip& strip, bool centers, float* means, float* variances) {
    const LineBlock& block = strip.block;
    const float share = 1 / static_cast<float>(strip.length());
    strip.set(means, [&](int64_t i) {
        return centers && !block.linesAreRows ? Lanes(block.columns - i).load(block.x + i) : Floats{};
    });
    if (centers) {
        for (int64_t row = 0; block.linesAreRows && row < block.rows; ++row) means[row] = block.x[row * block.xStride];
        reduceLines<Total>(block, means, variances, [](auto at, Floats head) MINNOW_LAMBDA { return at.x() - head; });
        strip.set(means, [&](int64_t i) { return load(means + i) + share * load(variances + i); });
    }
    reduceLines<Total>(block, means, variances, [](auto at, Floats mean) MINNOW_LAMBDA {
        at.prefetchX();
        return (at.x() - mean) * (at.x() - mean);
    });
    strip.set(variances, [&](int64_t i) { return load(variances + i) * share; });
}

void standardizeLines(const LineBlock& block, const float* means, const float* factors, const Affine& affine) {
    mapLines(block, means, factors, [affine](auto at, Floats mean, Floats factor) MINNOW_LAMBDA {
        at.prefetchY();
        return clamp((at.x() - mean) * factor * at.of(affine.scale) + at.of(affine.bias), splat(affine.low),
                     splat(affine.high));
    });
}

void normalizeLines(const LineBlock& block, bool centers, float epsilon, const Affine& affine) {
    forEachStrip(block, [&](const Strip& strip) {
        PerLine means;
        PerLine factors;
        findMoments(strip, centers, means, factors);
        strip.set(factors, [&](int64_t i) { return 1 / sqrt(load(factors + i) + epsilon); });
        standardizeLines(strip.block, means, factors,
                         {strip.partOf(affine.scale), strip.partOf(affine.bias), affine.low, affine.high});
    });
}

void addMoments(const LineBlock& block, bool centers, double* __restrict sums, double* __restrict squares) {
    forEachStrip(block, [&](const Strip& strip) {
        PerLine means;
        PerLine variances;
        findMoments(strip, centers, means, variances);
        const auto length = static_cast<double>(strip.length());
        for (int64_t i = 0; i < strip.lines(); ++i) {
            const double mean = means[i];
            sums[strip.first + i] += length * mean;
            squares[strip.first + i] += length * (mean * mean + variances[i]);
        }
    });
}

}  // namespace

const NormKernels kNormKernels{softmaxLines, normalizeLines, addMoments, standardizeLines};

}  // namespace minnow::impl::cpu::MINNOW_ISA
