// The int8 depthwise convolution microkernel. It interleaves three rows of the input, so that one dot product takes
// three taps of a column of the window. Int8WindowRow has its contract.

#include "backend/cpu/simd/gemm_tiles.hpp"
#include "backend/cpu/simd/int8/accumulators.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {
namespace {

constexpr int kStripPixels = kRegisters == 32 ? 4 : 2;
constexpr int kGroupRows = Int8WindowRow::kRowsInWord;
constexpr int kColumnBytes = 4 * kInt8Lanes;

/// Fills words[v] with one word for each channel of vector v, which holds that channel's bytes of a, b, c and c again.
MINNOW_INLINE void interleave(Bytes a, Bytes b, Bytes c, Ints (&words)[4]) {
#if defined(MINNOW_X86)
    const auto x = as<Longs>(acrossLanes<true>(a));
    const auto y = as<Longs>(acrossLanes<true>(b));
    const auto z = as<Longs>(acrossLanes<true>(c));
    const Longs pairs[] = {MINNOW_X86(unpacklo_epi8)(x, y), MINNOW_X86(unpacklo_epi8)(z, z),
                           MINNOW_X86(unpackhi_epi8)(x, y), MINNOW_X86(unpackhi_epi8)(z, z)};
    MINNOW_UNROLL
    for (int v = 0; v < 4; v += 2) {
        words[v] = as<Ints>(MINNOW_X86(unpacklo_epi16)(pairs[v], pairs[v + 1]));
        words[v + 1] = as<Ints>(MINNOW_X86(unpackhi_epi16)(pairs[v], pairs[v + 1]));
    }
#else
    const uint8x16x2_t pairs[] = {vzipq_u8(a, b), vzipq_u8(c, c)};
    MINNOW_UNROLL
    for (int half = 0; half < 2; ++half) {
        const int16x8x2_t both = vzipq_s16(as<Shorts>(pairs[0].val[half]), as<Shorts>(pairs[1].val[half]));
        words[2 * half] = as<Ints>(both.val[0]);
        words[2 * half + 1] = as<Ints>(both.val[1]);
    }
#endif
}

MINNOW_INLINE void addTaps(Ints (&acc)[4], const Ints (&words)[4], const std::byte* weights) {
    MINNOW_UNROLL
    for (int v = 0; v < 4; ++v) {
        MINNOW_UNROLL
        for (int part = 0; part < Dot::kParts; ++part)
            acc[v] = Dot::add(acc[v], Dot::activations(words[v], part),
                              Dot::weights(loadAs<Ints>(weights + v * kInt8Lanes), part));
    }
}

/// The input rows that one word of weights multiplies. A row outside the feature map points at the padding, with a step
/// of 0.
struct RowGroup {
    const uint8_t* lines[kGroupRows];
    int64_t steps[kGroupRows];

    MINNOW_INLINE RowGroup(const Int8WindowRow& row, const uint8_t* x, const Bytes& padding, int64_t top) {
        MINNOW_UNROLL
        for (int r = 0; r < kGroupRows; ++r) {
            const int64_t line = row.down.start + (top + r) * row.down.dilation;
            const bool isInside = top + r < row.down.kernel && isWithin(line, row.down.size);
            steps[r] = isInside ? row.across.step : 0;
            lines[r] = isInside ? x + line * row.down.step : reinterpret_cast<const uint8_t*>(&padding);
        }
    }

    MINNOW_INLINE void advance(int64_t columns) {
        MINNOW_UNROLL
        for (int r = 0; r < kGroupRows; ++r) lines[r] = opaque(lines[r] + columns * steps[r]);
    }

    MINNOW_INLINE void read(bool isInside, Bytes padding, Ints (&words)[4]) const {
        if (isInside)
            return interleave(loadAs<Bytes>(lines[0]), loadAs<Bytes>(lines[1]), loadAs<Bytes>(lines[2]), words);
        words[0] = words[1] = words[2] = words[3] = as<Ints>(padding);
    }
};

/// Accumulates one group of rows for a strip of outputs, whose first window starts at column `left`. If Kernel and
/// Stride are not 0, they are known at compile time, and each input column is interleaved once for all the windows that
/// hold it.
template <int Kernel, int Stride>
MINNOW_INLINE void addGroup(const Int8WindowRow& row, RowGroup group, int64_t left, Bytes padding,
                            const std::byte* weights, Ints (&acc)[kStripPixels][4]) {
    Ints words[4];
    group.advance(left);
    MINNOW_UNROLL
    for (int i = 0; i < (kStripPixels - 1) * Stride + Kernel; ++i, group.advance(1)) {
        group.read(__builtin_expect(isWithin(left + i, row.across.size), 1), padding, words);
        MINNOW_UNROLL
        for (int p = 0; p < kStripPixels; ++p) {
            if (const int k = i - p * Stride; isWithin(k, Kernel)) addTaps(acc[p], words, weights + k * kColumnBytes);
        }
    }
    for (int64_t k = 0; Kernel == 0 && k < row.across.kernel;
         ++k, group.advance(row.across.dilation - kStripPixels * row.stride)) {
        MINNOW_UNROLL
        for (int p = 0; p < kStripPixels; ++p, group.advance(row.stride)) {
            group.read(isWithin(left + p * row.stride + k * row.across.dilation, row.across.size), padding, words);
            addTaps(acc[p], words, weights + k * kColumnBytes);
        }
    }
}

template <int Kernel = 0, int Stride = 0, bool IsOneGroup = false>
bool tryStrips(const Int8WindowRow& given) {
    if (Kernel > 0 && (given.across.kernel != Kernel || given.stride != Stride || given.across.dilation != 1))
        return false;
    if (IsOneGroup && (given.terms > 1 || given.down.kernel > kGroupRows)) return false;
    const Int8WindowRow row = given;  // The row is copied so that no store can alias it.
    const Bytes padding = Bytes{} + static_cast<uint8_t>(row.results.input.zeroPoint);
    const std::byte* panel = row.weights;
    for (int64_t channel = 0; channel < row.channels; channel += kInt8Lanes, panel += row.panelBytes) {
        const Rescale rescale(given.results, panel, kInt8Lanes, channel, minOf(row.channels - channel, kInt8Lanes));
        const RowGroup first(row, row.x + channel, padding, 0);
        for (int64_t pixel = 0; pixel < row.pixels; pixel = opaque(pixel + kStripPixels)) {
            const int64_t left = row.across.start + pixel * row.stride;
            const std::byte* weights = opaque(panel + kColumnHeaderBytes * kInt8Lanes);
            const Rescale& ready = *opaque(&rescale);
            Ints acc[kStripPixels][4];
            MINNOW_UNROLL
            for (int i = 0; i < kStripPixels * 4; ++i) acc[i / 4][i % 4] = ready.start(i % 4);
            if (IsOneGroup) addGroup<Kernel, Stride>(row, first, left, padding, weights, acc);
            for (int64_t term = 0; !IsOneGroup && term < row.terms; ++term) {
                for (int64_t top = 0; top < row.down.kernel;
                     top = opaque(top + kGroupRows), weights += row.across.kernel * kColumnBytes)
                    addGroup<Kernel, Stride>(row, {row, row.x + channel, padding, top}, opaque(left), padding, weights,
                                             acc);
            }
            ready.finish<false>(pixel, minOf(row.pixels - pixel, kStripPixels), acc);
        }
    }
    return true;
}

}  // namespace

void int8Depthwise(const Int8WindowRow& row) {
    tryStrips<3, 1, true>(row) || tryStrips<3, 2, true>(row) || tryStrips<3, 1>(row) || tryStrips<3, 2>(row) ||
        tryStrips<5, 1>(row) || tryStrips<5, 2>(row) || tryStrips<7, 1>(row) || tryStrips<>(row);
}

}  // namespace minnow::impl::cpu::MINNOW_ISA
