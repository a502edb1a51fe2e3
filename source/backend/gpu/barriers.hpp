// Decides where a segment needs Vulkan pipeline barriers, by tracking the memory hazards between its launches.
// executable.cpp stores the answers in Launch::waits, and vulkan/recording.cpp records the barriers.

#pragma once

#include <algorithm>

#include "backend/gpu/device.hpp"

namespace minnow::impl::gpu {

/// Finds the launches that must wait for earlier ones. The others may overlap, so that independent branches of a graph
/// run concurrently.
class BarrierTracker {
public:
    /// One byte range that a launch reads or writes.
    struct Access {
        Transfer place;
        int storage;
        bool writes;
    };

    /// Takes the accesses of the next launch, and returns whether they conflict with any since the last barrier. Call
    /// it once for each launch, in order.
    bool needsBarrier(std::span<const Access> launch) {
        const bool hasHazard = std::ranges::find_first_of(running_, launch, conflict) != running_.end();
        if (hasHazard) running_.clear();
        running_.insert(running_.end(), launch.begin(), launch.end());
        return hasHazard;
    }

private:
    /// Returns whether there is a hazard: the ranges overlap and at least one is written. Two writes to the same
    /// storage are exempt, since such launches write disjoint parts of it.
    static bool conflict(const Access& a, const Access& b) {
        if (a.writes == b.writes && (!a.writes || a.storage == b.storage)) return false;
        return a.place.memory == b.place.memory && a.place.offset < b.place.offset + b.place.bytes &&
               b.place.offset < a.place.offset + a.place.bytes;
    }

    std::vector<Access> running_;  ///< The accesses since the last barrier.
};

}  // namespace minnow::impl::gpu
