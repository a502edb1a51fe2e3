#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace minnow::impl {

/// Memory that is needed from step `first` to step `last`, both included.
struct Lifetime {
    int64_t bytes;
    int first;
    int last;
};

struct MemoryPlan {
    struct Place {
        int block = 0;
        int64_t offset = 0;  ///< A multiple of kAlignment.
    };
    static constexpr int64_t kAlignment = 64;

    std::vector<Place> places;  ///< One for each lifetime.
    std::vector<int64_t> blockBytes;
};

/// Lets lifetimes that do not overlap share memory. A block passes `blockLimit` only for a request that does itself.
MemoryPlan planMemory(std::span<const Lifetime> lifetimes, int64_t blockLimit = INT64_MAX);

}  // namespace minnow::impl
