// Backend selection for the backend `auto`. It times the model on the CPU and on each hardware GPU, checks each GPU's
// outputs against the CPU's, and keeps the choice in the cache.

#pragma once

#include "runtime/runtime.hpp"

namespace minnow::impl {

/// A hardware GPU, reached through one API.
struct Candidate {
    const GpuApi* api;
    int index;
    gpu::DeviceInfo info;

    /// If the GPU has just been measured, this is the open device with the model's programs and weights.
    std::shared_ptr<gpu::Shared> opened{};
};

/// Returns the path of the device's CrashMarker.
inline std::string markerPath(CacheFile& cache, const gpu::DeviceInfo& device) { return cache.pathFor(device, "busy"); }

/// Returns the GPU that runs the model fastest, or nothing if the CPU does. The cache keeps the answer. Each GPU that
/// is ruled out adds a warning.
std::optional<Candidate> findFastest(std::span<const GpuApi> apis, const std::shared_ptr<CacheFile>& cache,
                                     const Config& config, const std::shared_ptr<const Graph>& graph,
                                     std::vector<std::string>& warnings);

}  // namespace minnow::impl
