// The microkernels of an RNN, GRU or LSTM: the GEMV of a single sequence, and the gates, whose activations stay in
// registers.

#include "backend/cpu/microkernels/recurrent.hpp"

#include "backend/cpu/simd/maths.hpp"
#include "backend/cpu/simd/microkernel_table.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {
namespace {

template <int Vectors>
void stateGemv(const GemmBlock& block) {
    if constexpr (Vectors > 1) {
        if (block.columns <= (Vectors - 1) * kLanes) return stateGemv<Vectors - 1>(block);
    }
    // Several sets of accumulators hide the latency of the multiply-adds.
    constexpr int kSets = Vectors > 2 ? 2 : 4;
    const float* const residual = block.postOps.residual;
    for (int column = 0; residual && column < Vectors * kLanes; column += 16) __builtin_prefetch(residual + column);
    Floats acc[kSets][Vectors] = {};
    const float* a = block.a;
    const float* b = block.b;
    const auto addRow = [&](Floats(&sums)[Vectors]) MINNOW_LAMBDA {
        MINNOW_UNROLL
        for (int v = 0; v < Vectors; ++v, b += kLanes) sums[v] += *a * load(b);
        ++a;
    };
    int64_t left = block.runs->length;
    for (; left >= kSets; left -= kSets) {
        MINNOW_UNROLL
        for (auto& sums : acc) addRow(sums);
    }
    for (; left > 0; --left) addRow(acc[0]);
    MINNOW_UNROLL
    for (int v = 0; v < Vectors; ++v) {
        const Lanes lanes(block.columns - v * kLanes);
        Floats sum = lanes.load(block.postOps.bias + v * kLanes);
        if (residual) sum += lanes.load(residual + v * kLanes);
        MINNOW_UNROLL
        for (const auto& sums : acc) sum += sums[v];
        lanes.store(block.y + v * kLanes, sum);
    }
}

/// Returns x * sigmoid(gate).
MINNOW_INLINE Floats gated(Floats x, Floats gate) { return x / (1 + exp(-gate)); }

template <Gating G>
void gateRows(const GateBlock& given) {
    const GateBlock block = given;  // The block is copied so that no store can alias it.
    for (int64_t r = 0; r < block.rows; ++r) {
        for (int64_t unit = 0; unit < block.units; unit += kLanes) {
            const Lanes lanes(block.units - unit);
            const int64_t at = r * block.stride + unit;
            const auto sum = [&](int gate) MINNOW_LAMBDA {
                return lanes.load(block.sums + r * block.sumStride + gate * block.stride + unit);
            };
            if constexpr (G == Gating::Reset) {
                lanes.store(block.memory + at, gated(lanes.load(block.h + at), sum(1)));
            } else if constexpr (G == Gating::Lstm) {
                const Floats cell = gated(lanes.load(block.memory + at), sum(2)) + gated(tanh(sum(3)), sum(0));
                lanes.store(block.memory + at, cell);
                lanes.store(block.next + at, gated(tanh(cell), sum(1)));
            } else if constexpr (G == Gating::Gru || G == Gating::GruResetLast) {
                const Floats update = gated(splat(1), sum(0));
                const Floats candidate = tanh(
                    G == Gating::Gru ? sum(2) : lanes.load(block.x + r * block.xStride + unit) + gated(sum(2), sum(1)));
                lanes.store(block.next + at, (1 - update) * candidate + update * lanes.load(block.h + at));
            } else {
                lanes.store(block.next + at, G == Gating::Tanh ? tanh(sum(0)) : atLeast(sum(0), Floats{}));
            }
        }
    }
}

void applyGates(Gating gating, const GateBlock& block) {
    switch (gating) {
        case Gating::Tanh: return gateRows<Gating::Tanh>(block);
        case Gating::Relu: return gateRows<Gating::Relu>(block);
        case Gating::Reset: return gateRows<Gating::Reset>(block);
        case Gating::Gru: return gateRows<Gating::Gru>(block);
        case Gating::GruResetLast: return gateRows<Gating::GruResetLast>(block);
        case Gating::Lstm: return gateRows<Gating::Lstm>(block);
    }
}

}  // namespace

const RecurrentKernels kRecurrentKernels{stateGemv<kPanelVectors>, applyGates};

}  // namespace minnow::impl::cpu::MINNOW_ISA
