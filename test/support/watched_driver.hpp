// Intercepts the calls to a Vulkan or OpenCL driver, to count its objects and to inject failures.

#pragma once

#include <atomic>

#include "support/targets.hpp"

namespace minnow::impl::test {

/// Stands between Minnow and a driver, in its table of functions.
struct WatchedDriver {
    /// Opens a new device for a GPU target, and watches its calls.
    static std::shared_ptr<gpu::Shared> open(const std::string& target, const std::shared_ptr<gpu::Cache>& cache);

    /// This many more fallible calls succeed, and then one runs out of memory. If it is negative, none fails.
    static inline std::atomic<int64_t> untilFailure = -1;
    /// If this is set, the failing call loses the device instead, and all later calls fail too.
    static inline std::atomic<bool> losesDevice = false;
    /// The call that has failed, or null.
    static inline std::atomic<const char*> failed = nullptr;
    /// The number of driver objects that have been created and not yet destroyed.
    static inline std::atomic<int64_t> objects = 0;
};

}  // namespace minnow::impl::test
