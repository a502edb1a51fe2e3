#pragma once

#include "backend/cpu/kernel.hpp"
#include "backend/cpu/thread_pool.hpp"

namespace minnow::impl::cpu {

/// What the sessions of a runtime share.
struct Shared {
    PackedWeights weights;
    Store<int, std::unique_ptr<ThreadPool>> pools;  ///< By number of threads.
};

struct Options {
    int threads = 4;             ///< Never more than there are cores.
    std::string instructionSet;  ///< Empty for the fastest.
};

std::unique_ptr<Backend> createBackend(std::shared_ptr<Shared> shared, const Options& options);

}  // namespace minnow::impl::cpu
