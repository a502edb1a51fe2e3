#pragma once

#include <algorithm>

#include "backend/gpu/device.hpp"

namespace minnow::impl::gpu {

/// Says which launches must wait for those before them, so that branches of a graph can run side by side.
class BarrierTracker {
public:
    struct Touch {
        Transfer place;
        int storage;
        bool writes;
    };

    /// Takes each launch in turn.
    bool mustWait(std::span<const Touch> launch) {
        const bool waits = std::ranges::find_first_of(running_, launch, conflict) != running_.end();
        if (waits) running_.clear();
        running_.insert(running_.end(), launch.begin(), launch.end());
        return waits;
    }

private:
    /// Two that write one storage write different parts of it.
    static bool conflict(const Touch& a, const Touch& b) {
        if (a.writes == b.writes && (!a.writes || a.storage == b.storage)) return false;
        return a.place.memory == b.place.memory && a.place.offset < b.place.offset + b.place.bytes &&
               b.place.offset < a.place.offset + a.place.bytes;
    }

    std::vector<Touch> running_;
};

}  // namespace minnow::impl::gpu
