#pragma once

#include <atomic>

#include "support/targets.hpp"

namespace minnow::impl::test {

/// Stands between Minnow and a driver, in its table of functions.
struct WatchedDriver {
    /// A new device of a GPU target.
    static std::shared_ptr<gpu::Shared> open(const std::string& target, const std::shared_ptr<gpu::Cache>& cache);

    /// So many more of the calls that can fail succeed, and then one runs out of memory. Negative for never.
    static inline std::atomic<int64_t> untilFailure = -1;
    /// Instead, the device is lost at that call, and all later ones fail too.
    static inline std::atomic<bool> losesDevice = false;
    /// The call that has failed, or null.
    static inline std::atomic<const char*> failed = nullptr;
    /// Those made and not yet destroyed.
    static inline std::atomic<int64_t> objects = 0;
};

}  // namespace minnow::impl::test
