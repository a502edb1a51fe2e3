#pragma once

#include "backend/gpu/ops/creators.hpp"
#include "core/base/integers.hpp"

namespace minnow::impl::gpu {

/// What a launch costs besides its work: waiting for the one before, and starting.
constexpr double kLaunchCycles = 4100;

/// What the cost of a large kernel is multiplied by on a software driver.
constexpr double kSlowToCompile = 20;

/// What one invocation does.
struct Effort {
    double trips;           ///< To memory, each of which must end before the next starts.
    double issueCycles;     ///< That a subgroup of them keeps its compute unit busy.
    double groupBytes = 0;  ///< That its whole workgroup fetches past the first-level cache.
    double accesses = 0;    ///< Vectors that it moves to or from that cache or shared memory.
    int64_t registers = 32;
};

/// A launch, at the hinted sizes.
struct LaunchGrid {
    int64_t groups;
    int64_t invocations;    ///< Of each group.
    int64_t sharedVectors;  ///< Of each invocation.
};

/// Cycles, roughly. A compute unit runs its groups in waves, each as long as one invocation takes alone. Besides, each
/// group keeps its arithmetic, its first-level cache and its memory busy, which overlap in part. A large tile also has
/// more code to fetch. The weights are fitted to the times of the zoo's kernels on an H100; `bench gpu tuning` tries
/// them.
inline double estimateCost(const LaunchGrid& grid, const Effort& effort, const Hints& hints) {
    constexpr int64_t kSubgroup = 32;
    constexpr int64_t kRegisters = 2048;       // Of a compute unit, for one lane of its subgroups.
    constexpr int64_t kSharedVectors = 14000;  // Of a compute unit.
    const int64_t subgroups = divideUp(grid.invocations, kSubgroup);
    const int64_t resident = std::min(kRegisters / std::max<int64_t>(effort.registers, 32) / subgroups,
                                      kSharedVectors / std::max<int64_t>(grid.invocations * grid.sharedVectors, 1));
    const int64_t groups = divideUp(grid.groups, hints.computeUnits);
    const auto waves = static_cast<double>(divideUp(groups, std::clamp<int64_t>(resident, 1, 32)));
    const double alone = 680 * effort.trips + 4.2 * effort.issueCycles + 3.2 * effort.accesses;
    const double arithmetic = 1.27 * static_cast<double>(subgroups) * effort.issueCycles;
    const double cache = static_cast<double>(subgroups) * effort.accesses;
    const double memory = effort.groupBytes / 48;
    const double busy = std::max({arithmetic, 2 * cache, memory}) + cache + memory;
    return waves * alone + static_cast<double>(groups) * (busy + 78) + 50 * static_cast<double>(effort.registers);
}

inline double estimateCost(const Variant& variant, const Effort& effort, const Hints& hints) {
    const auto [x, y, z] = variant.workgroup;
    return estimateCost(LaunchGrid{variant.groups.evaluate(hints.sizes), int64_t{x} * y * z, variant.sharedVectors},
                        effort, hints);
}

/// The variants of a kernel whose `items` invocations have nothing to do with each other.
inline void addFlatVariants(KernelSpec& spec, const std::string& definitions, const Dim& items, const Effort& effort,
                            const Hints& hints, const Dim& iterations = 0) {
    for (const int size : {64, 128, 256, 16}) {
        Variant variant{definitions, {size, 1, 1}, divideUp(items, size)};
        variant.iterations = iterations;
        variant.cost = estimateCost(variant, effort, hints) * (size == 128 ? 1 : 1.01);
        spec.variants.push_back(std::move(variant));
    }
}

}  // namespace minnow::impl::gpu
