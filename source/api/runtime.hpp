#pragma once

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
    /// Takes the first backend of the list that this machine has, with the CPU behind it.
    BackendChoice choose(const Config& config);

    void setCacheFile(const std::string& path) { cache_->open(path); }
    /// See Cache::save().
    std::string updateCacheFile();

    static std::vector<DeviceEntry> listDevices();

private:
    std::shared_ptr<gpu::Cache> cache_ = std::make_shared<gpu::Cache>();
    std::shared_ptr<cpu::Shared> cpu_ = std::make_shared<cpu::Shared>();
    Store<std::pair<minnow_backend, int>, std::shared_ptr<gpu::Shared>> gpus_;
};

}  // namespace minnow::impl
