// Moves values between the lanes of vectors: a shuffle that a formula describes, and reductions across the lanes.

#pragma once

#include <utility>

#include "backend/cpu/simd/vec.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {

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

}  // namespace minnow::impl::cpu::MINNOW_ISA
