#pragma once

#include "backend/cpu/kernel.hpp"
#include "core/base/os/thread_pool.hpp"

namespace minnow::impl::cpu {

/// What the sessions of a model share. Other models may have the same pools.
struct Shared {
    using Pools = OnceMap<ThreadPool::Settings, std::unique_ptr<ThreadPool>>;

    PackedWeights weights;
    std::shared_ptr<Pools> pools = std::make_shared<Pools>();
};

struct Options {
    int threads = 4;             ///< Never more than there are cores.
    std::string instructionSet;  ///< Empty for the fastest.
    bool isLowPrecision = false;
    bool usesAllCores = false;   ///< And not only the big ones.
    int spinMicroseconds = 500;  ///< That an idle thread waits before it sleeps.
};

/// A segment of little work runs on the caller's thread alone, unless `threadsSmallWork` is set, as tests do.
std::unique_ptr<Backend> createBackend(std::shared_ptr<Shared> shared, const Options& options,
                                       bool threadsSmallWork = false);

/// The floating-point operations a second of a loop that only multiplies and adds, on all of these threads.
double measurePeak(const Options& options);

}  // namespace minnow::impl::cpu
