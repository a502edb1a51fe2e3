#pragma once

#include <set>
#include "backend/gpu/cache.hpp"
#include "backend/gpu/trial.hpp"
#include "core/session/backend.hpp"

namespace minnow::impl::gpu {

/// How hard a session tunes.
struct Budget {
    size_t breadth;  ///< The variants of a kernel that are timed.
    double seconds;
    double spent = 0;
};

/// Chooses each kernel's variant by timing the most promising ones on the device. What won goes into the cache, so
/// layers and sessions with the same kernel at the same sizes are timed once.
class Tuner {
public:
    Tuner(Device& device, Cache& cache) : device_(device), cache_(cache) {}

    /// Leaves each kernel compiled. The costliest are tuned first, until the time is up. A variant that fails to
    /// compile, or whose result differs from the plain one's, yields to the next.
    Usage tune(std::span<Kernel> kernels, Budget& budget, const Schedule& schedule, const Homes& homes,
               const Bindings& sizes);
    /// Compiles the chosen variant, or else chooses one that compiles.
    void settle(Kernel& kernel);
    /// Puts the programs that sessions have used in the cache.
    void save();

private:
    struct Job {
        const Kernel* kernel;
        Trial::Entrant entrant;
    };

    bool recall(Kernel& kernel, const std::string& key, const Budget& budget);
    void remember(const Kernel& kernel, const std::string& key, const Budget& budget, bool wasTimed);
    void compileAll(std::span<Job> jobs);
    static void choose(Kernel& kernel, std::span<const Job> jobs, size_t breadth, Trial trial, Usage& usage);

    Device& device_;
    Cache& cache_;
    std::mutex mutex_;
    std::set<const Pipeline*> used_;
};

/// Drops the variants that pass a limit, and puts the others in the order in which they are worth timing.
void rankVariants(Kernel& kernel, const Limits& limits);

}  // namespace minnow::impl::gpu
