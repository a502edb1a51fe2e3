#pragma once

#include "api/crash_marker.hpp"
#include "backend/cpu/cpu_backend.hpp"
#include "backend/gpu/gpu_backend.hpp"
#include "core/session/session.hpp"
#include "minnow/minnow.h"

namespace minnow::impl {

struct Config {
    std::vector<minnow_backend> backends{MINNOW_CPU};
    int device = -1;
    std::string cacheFile;
    cpu::Options cpu;
    gpu::Options gpu;
    SessionOptions session;
};

/// The backends for one session.
struct BackendChoice {
    minnow_backend chosen = MINNOW_CPU;
    std::string device;
    minnow_precision precision = MINNOW_PRECISION_HIGH;
    std::vector<std::unique_ptr<Backend>> backends;
    std::vector<std::string> warnings;
    double openSeconds = 0;
    std::unique_ptr<CrashMarker> marker{};  ///< To be kept until the session is made.
};

struct GpuApi {
    minnow_backend backend;
    std::function<std::vector<gpu::DeviceInfo>()> list;
    std::function<std::shared_ptr<gpu::Shared>(int index, const std::shared_ptr<gpu::Cache>& cache)> open;
};

struct DeviceEntry {
    minnow_backend backend;
    int index;
    std::string name;
    bool isSoftware;
};

/// Owns the devices, threads and packed weights that sessions share. It alone knows every backend.
class Runtime {
public:
    static std::vector<GpuApi> builtInApis();
    explicit Runtime(std::vector<GpuApi> apis = builtInApis()) : apis_(std::move(apis)) {}

    /// Takes the first backend of the list that this machine has, with the CPU behind it.
    BackendChoice choose(const Config& config, const std::shared_ptr<const Graph>& graph);

    void setCacheFile(const std::string& path) { cache_->open(path); }
    /// See Cache::save().
    std::string updateCacheFile();

    static std::vector<DeviceEntry> listDevices();

private:
    void addGpu(BackendChoice& choice, const GpuApi& api, int index, const gpu::Options& options);
    void addFastest(BackendChoice& choice, const Config& config, const std::shared_ptr<const Graph>& graph);

    std::vector<GpuApi> apis_;
    std::shared_ptr<gpu::Cache> cache_ = std::make_shared<gpu::Cache>();
    std::shared_ptr<cpu::Shared> cpu_ = std::make_shared<cpu::Shared>();
    Store<std::pair<minnow_backend, int>, std::shared_ptr<gpu::Shared>> gpus_;
};

}  // namespace minnow::impl
