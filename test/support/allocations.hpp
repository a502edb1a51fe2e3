#pragma once

#include <atomic>
#include <cstdint>

namespace minnow::impl::test {

/// What the tests' own `operator new` has seen. A Tensor's memory is not from that, but its owner is.
struct Allocations {
    static inline std::atomic<int64_t> made = 0;
    static inline std::atomic<int64_t> live = 0;
    /// So many more succeed on this thread, and then one fails. Negative for never.
    static inline thread_local int64_t untilFailure = -1;
};

}  // namespace minnow::impl::test
