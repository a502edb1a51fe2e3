#pragma once

#include "backend/gpu/kernels/creators.hpp"
#include "core/base/integers.hpp"

namespace minnow::impl::gpu {

/// What one invocation does.
struct Effort {
    double trips;           ///< To memory, each of which must end before the next starts.
    double issueCycles;     ///< That a subgroup of them keeps its compute unit busy.
    double groupBytes = 0;  ///< That its whole workgroup fetches past the first-level cache.
};

/// Cycles, roughly: a small launch waits for memory, and a large one for the compute units.
inline double estimateCost(const Variant& variant, const Effort& effort, const Hints& hints) {
    constexpr double kTripCycles = 300;
    constexpr double kBytesPerCycle = 32;
    constexpr int64_t kSubgroup = 32;
    constexpr int64_t kResidentSubgroups = 32;
    const auto [x, y, z] = variant.workgroup;
    const int64_t groups = divideUp(variant.groups.evaluate(hints.sizes), hints.computeUnits);
    const int64_t subgroups = groups * divideUp(int64_t{x} * y * z, kSubgroup);
    return static_cast<double>(divideUp(subgroups, kResidentSubgroups)) * effort.trips * kTripCycles +
           static_cast<double>(subgroups) * effort.issueCycles +
           static_cast<double>(groups) * (effort.groupBytes / kBytesPerCycle + 10);
}

/// The variants of a kernel whose `items` invocations have nothing to do with each other.
inline void addFlatVariants(Design& design, const std::string& definitions, const Dim& items, const Effort& effort,
                            const Hints& hints) {
    for (const int size : {64, 128, 256, 16}) {
        Variant variant{definitions, {size, 1, 1}, divideUp(items, size)};
        variant.cost = estimateCost(variant, effort, hints) * (size == 128 ? 1 : 1.01);
        design.variants.push_back(std::move(variant));
    }
}

}  // namespace minnow::impl::gpu
