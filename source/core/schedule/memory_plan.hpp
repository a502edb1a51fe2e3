// The static memory planner. At each resize a backend gives it the lifetimes of the activations, and gets offsets into
// one or more arenas, in which tensors that are never live together share memory.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace minnow::impl {

/// A request for memory that is needed from step `first` to step `last`, both included.
struct Lifetime {
    int64_t bytes;
    int first;
    int last;
};

struct MemoryPlan {
    struct Place {
        int block = 0;
        int64_t offset = 0;  ///< The offset is a multiple of kAlignment.
    };
    static constexpr int64_t kAlignment = 64;

    std::vector<Place> places;  ///< There is one place for each lifetime.
    std::vector<int64_t> blockBytes;
};

/// Places the lifetimes so that those which do not overlap can share memory. A block exceeds `blockLimit` only if a
/// single request does.
MemoryPlan planMemory(std::span<const Lifetime> lifetimes, int64_t blockLimit = INT64_MAX);

}  // namespace minnow::impl
