// The GEMV microkernel for weight-only quantization (int4, int8 or fp16 weights, float activations), which is the inner
// loop of LLM decoding. It also dequantizes panels for the GEMM in prefill. WeightOnlyGemm in gemm/float_gemm.cpp calls
// both.

#include "backend/cpu/simd/halves.hpp"
#include "backend/cpu/simd/int8_vec.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {
namespace {

/// Reads one quantization block of a QuantizedPanel. Its rows come in groups of eight.
template <int Bits>
class QuantBlock {
public:
    MINNOW_INLINE QuantBlock(const QuantizedPanel& panel, int64_t block)
        : panel_(panel), start_(panel.data + block * panel.width * (panel.scaleBytes + 1 + panel.block * Bits / 8)) {}

    MINNOW_INLINE Floats scale(int64_t column) const {
        return panel_.scaleBytes == 2 ? loadHalves(start_ + 2 * column) : loadAs<Floats>(start_ + 4 * column);
    }
    MINNOW_INLINE Floats zero(int64_t column) const {
        return widened(reinterpret_cast<const uint8_t*>(start_) + panel_.width * panel_.scaleBytes + column);
    }
    MINNOW_INLINE const std::byte* rows(int64_t first) const {
        return start_ + panel_.width * (panel_.scaleBytes + 1 + first * Bits / 8);
    }

    /// Returns row k of a group of eight, times 2^shift(k). Most values are thus taken from their word by a mask alone,
    /// and prescaleRow() makes up for the missing shift.
    MINNOW_INLINE static Floats quant(const std::byte* rows, int64_t width, int k, int64_t column) {
        if constexpr (Bits == 16) return loadHalves(rows + (k * width + column) * 2);
        const auto words = loadAs<Vec<uint32_t>>(rows + (k * Bits / 32 * width + column) * 4);
        return toFloats(
            as<Ints>(shift(k) == k * Bits % 32 ? words & ((1U << Bits) - 1) << shift(k) : words >> (32 - Bits)));
    }
    static constexpr int shift(int k) { return Bits == 16 || (k + 1) * Bits % 32 == 0 ? 0 : k * Bits % 32; }
    static constexpr float unshift(int k) { return 1.0F / static_cast<float>(1 << shift(k)); }

private:
    const QuantizedPanel panel_;
    const std::byte* start_;
};

template <int Bits>
void toFloatRows(const QuantizedPanel& panel, int64_t first, int64_t end, float* to) {
    const int64_t width = panel.width;
    for (int64_t row = first, block = first / panel.block; row < end; ++block) {
        const QuantBlock<Bits> quants(panel, block);
        for (; row < minOf((block + 1) * panel.block, end); row += 8, to += 8 * width) {
            const std::byte* rows = quants.rows(row - block * panel.block);
            for (int64_t c = 0; c < width; c += kLanes) {
                const Floats scale = quants.scale(c);
                const Floats zero = quants.zero(c);
                MINNOW_UNROLL
                for (int k = 0; k < 8; ++k) {
                    const Floats quant = quants.quant(rows, width, k, c);
                    store(to + k * width + c, Bits == 16 ? quant : (quant * quants.unshift(k) - zero) * scale);
                }
            }
        }
    }
}

template <int Bits>
void scaleRow(const float* row, int64_t depth, float* to) {
    for (int64_t first = 0; first < depth; first += 8, to += kPrescaledPerEight) {
        to[8] = 0;
        MINNOW_UNROLL
        for (int k = 0; k < 8; ++k) {
            const float x = first + k < depth ? row[first + k] : 0;
            to[k] = x * QuantBlock<Bits>::unshift(k);
            to[8] += x;
        }
    }
}

/// Computes y[c] = postOps(sum_k a[k] * (q[k, c] - zero[c]) * scale[c]). The scale and the zero point are applied to
/// partial sums of at most kMaxRun rows, which are short so that the subtraction cancels few digits.
template <int Bits, int Vectors = kPanelVectors>
void gemv(const QuantizedPanel& panel, const GemmBlock& block) {
    if constexpr (Vectors > 1) {
        if (panel.width < Vectors * kLanes) return gemv<Bits, Vectors - 1>(panel, block);
    }
    constexpr int64_t kMaxRun = 32;
    constexpr int64_t kWidth = Vectors * kLanes;
    const float* activations = block.a + block.rowOffsets[0];
    const int64_t depth = block.runs->length;
    Floats totals[Vectors] = {};
    for (int64_t row = 0, index = 0; row < depth; index += row == (index + 1) * panel.block ? 1 : 0) {
        const QuantBlock<Bits> quants(panel, index);
        const int64_t end = minOf(minOf(row + kMaxRun, (index + 1) * panel.block), depth);
        const std::byte* rows = quants.rows(row - index * panel.block);
        Floats acc[2][Vectors] = {};
        Floats inputs = {};
        for (; row < end; row += 8, rows += kWidth * Bits, activations += kPrescaledPerEight) {
            MINNOW_UNROLL
            for (int line = 0; line < kWidth * Bits; line += 64) __builtin_prefetch(rows + 4096 + line);
            MINNOW_UNROLL
            for (int k = 0; k < 8; ++k) {
                MINNOW_UNROLL
                for (int v = 0; v < Vectors; ++v)
                    acc[k % 2][v] += activations[k] * quants.quant(rows, kWidth, k, v * kLanes);
            }
            inputs += activations[8];
        }
        MINNOW_UNROLL
        for (int v = 0; v < Vectors; ++v) {
            const Floats sum = acc[0][v] + acc[1][v];
            totals[v] += Bits == 16 ? sum : (sum - quants.zero(v * kLanes) * inputs) * quants.scale(v * kLanes);
        }
    }
    MINNOW_UNROLL
    for (int v = 0; v < Vectors; ++v) {
        const Lanes lanes(block.columns - v * kLanes);
        lanes.store(block.y + v * kLanes, ColumnPostOps(block.postOps, v * kLanes, lanes)(totals[v], 0));
    }
}

}  // namespace

void dequantizePanel(const QuantizedPanel& panel, int64_t first, int64_t end, float* to) {
    (panel.bits == 4 ? toFloatRows<4> : panel.bits == 8 ? toFloatRows<8> : toFloatRows<16>)(panel, first, end, to);
}

void prescaleRow(const QuantizedPanel& panel, const float* row, int64_t depth, float* to) {
    (panel.bits == 4 ? scaleRow<4> : panel.bits == 8 ? scaleRow<8> : scaleRow<16>)(row, depth, to);
}

void quantizedGemv(const QuantizedPanel& panel, const GemmBlock& block) {
    if (panel.bits == 4) return gemv<4>(panel, block);
    panel.bits == 8 ? gemv<8>(panel, block) : gemv<16>(panel, block);
}

}  // namespace minnow::impl::cpu::MINNOW_ISA
