// Enforces a session's memory limit. Whatever allocates for the session, on the host or on a device, first claims the
// bytes from its MemoryBudget.

#pragma once

#include <utility>

#include "core/tensor/limits.hpp"

namespace minnow::impl {

struct MemoryBudget {
    ModelLimits limits;
    int64_t bytes = 0;  ///< This is the sum of all claims.
};

/// A share of a budget, which is released with this object. The budget must outlive it.
class MemoryClaim {
public:
    explicit MemoryClaim(MemoryBudget& budget) : budget_(budget) {}
    MemoryClaim(const MemoryClaim&) = delete;
    ~MemoryClaim() { release(); }

    void release() { budget_.bytes -= std::exchange(bytes_, 0); }
    /// Raises the claim to at least `bytes`. If the budget has no room, it throws and leaves the claim as it was.
    void raiseTo(int64_t bytes) {
        if (bytes <= bytes_) return;
        budget_.limits.expect(&ModelLimits::memory, budget_.bytes - bytes_ + bytes);
        budget_.bytes += bytes - std::exchange(bytes_, bytes);
    }

    void raiseBy(int64_t bytes) { raiseTo(bytes_ + bytes); }

private:
    MemoryBudget& budget_;
    int64_t bytes_ = 0;
};

}  // namespace minnow::impl
