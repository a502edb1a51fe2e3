#pragma once

#include "runtime/runtime.hpp"

// The backend `auto`.

namespace minnow::impl {

/// A real GPU, through one API.
struct Candidate {
    const GpuApi* api;
    int index;
    gpu::DeviceInfo info;

    std::shared_ptr<gpu::Shared> opened{};  ///< With the model's programs and weights, if it has just raced.
};

/// Of the device's CrashMarker.
inline std::string markerPath(CacheFile& cache, const gpu::DeviceInfo& device) { return cache.pathFor(device, "busy"); }

/// The GPU that runs the model fastest, or none if the CPU does. The cache keeps the answer. Each GPU that is ruled out
/// gets a warning.
std::optional<Candidate> findFastest(std::span<const GpuApi> apis, const std::shared_ptr<CacheFile>& cache,
                                     const Config& config, const std::shared_ptr<const Graph>& graph,
                                     std::vector<std::string>& warnings);

}  // namespace minnow::impl
