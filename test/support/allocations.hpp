// Counts heap allocations and makes one fail on request, for the tests of leaks and of running out of memory.

#pragma once

#include <atomic>
#include <cstdint>

namespace minnow::impl::test {

/// The counters of the tests' own `operator new`. They miss a Tensor's elements, but not the object that owns them.
struct Allocations {
    static inline std::atomic<int64_t> made = 0;
    static inline std::atomic<int64_t> live = 0;
    /// This many more allocations succeed on this thread, and then one fails. If it is negative, none fails.
    static inline thread_local int64_t untilFailure = -1;
};

}  // namespace minnow::impl::test
