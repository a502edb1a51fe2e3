// What the float microkernels for Conv and Pool share: the ways to combine a window's taps, and the functions that
// conv.cpp gathers into ConvKernels. Their contracts are in backend/cpu/microkernels/conv.hpp.

#pragma once

#include "backend/cpu/microkernels/conv.hpp"
#include "backend/cpu/simd/maths.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {

// Each of these says what a window does with a tap: acc = combine(acc, x, weight), where acc starts as kStart.
struct WeightedTaps {
    static constexpr bool kHasWeights = true;
    static constexpr float kStart = 0;
    MINNOW_INLINE static Floats combine(Floats sum, Floats x, Floats weight) { return sum + x * weight; }
};

struct MaxOfTaps {
    static constexpr bool kHasWeights = false;
    static constexpr float kStart = -__builtin_inff();
    MINNOW_INLINE static Floats combine(Floats max, Floats x, Floats /*weight*/) { return maximum(max, x); }
};

struct SumOfTaps {
    static constexpr bool kHasWeights = false;
    static constexpr float kStart = 0;
    MINNOW_INLINE static Floats combine(Floats sum, Floats x, Floats /*weight*/) { return sum + x; }
};

constexpr int kPlanarOutputs = kRegisters / 4;

void depthwise(const WindowRow& row);
void maxPool(const WindowRow& row);
void sumPool(const WindowRow& row);
void maxPoolLines(const PoolLines& pool);
void sumPoolLines(const PoolLines& pool);
void planarConv(const PlanarBlock& block);
void toPlanes(const PlaneCopy& copy);
void toPixels(const PlaneCopy& copy);
uint64_t transformInput(const TileRun& run, const TileInput& input);
void transformOutput(const TileRun& run, const TileOutput& output);

}  // namespace minnow::impl::cpu::MINNOW_ISA
