#pragma once

#include <utility>

#include "core/tensor/limits.hpp"

// Holds a session to its limit on memory. Whatever allocates for it, on the host or a device, claims the bytes first.

namespace minnow::impl {

struct MemoryBudget {
    ModelLimits limits;
    int64_t bytes = 0;  ///< Of all claims.
};

/// A share of a budget, which outlives it.
class MemoryClaim {
public:
    explicit MemoryClaim(MemoryBudget& budget) : budget_(budget) {}
    MemoryClaim(const MemoryClaim&) = delete;
    MemoryClaim& operator=(const MemoryClaim&) = delete;
    ~MemoryClaim() { release(); }

    void release() { budget_.bytes -= std::exchange(bytes_, 0); }
    /// Fails, and stays as it is, if the budget has no room.
    void raiseTo(int64_t bytes) {
        if (bytes <= bytes_) return;
        budget_.limits.expect(&ModelLimits::memory, budget_.bytes - bytes_ + bytes);
        budget_.bytes += bytes - std::exchange(bytes_, bytes);
    }

private:
    MemoryBudget& budget_;
    int64_t bytes_ = 0;
};

}  // namespace minnow::impl
