#pragma once

#include <set>

#include "backend/gpu/tuning/cache.hpp"
#include "backend/gpu/tuning/measurement.hpp"
#include "core/schedule/backend.hpp"

namespace minnow::impl::gpu {

/// Hears how many kernels are tuned of those met so far, and says whether to go on.
using Progress = std::function<bool(int64_t done, int64_t total)>;

/// How hard a session tunes.
struct Budget {
    size_t breadth;  ///< The variants of a kernel that are timed.
    double seconds;
    double slack;  ///< A route is timed if its cost is under this many times the least.
    Progress progress{};
    double spent = 0;
    int64_t done = 0;
    int64_t total = 0;

    bool isStopped = false;

    bool hasTime() const { return !isStopped && spent < seconds; }
};

/// What won a contest before.
struct TuningResult {
    std::string name;
    bool suffices = false;  ///< More tuning within the budget would be no better.
};

/// Chooses each kernel's variant by timing the most promising ones on the device. What won goes into the cache, so
/// layers and sessions with the same kernel at the same sizes are timed once.
class Autotuner {
public:
    Autotuner(Device& device, Cache& cache) : device_(device), cache_(cache) {}

    /// Leaves each kernel compiled. The costliest are tuned first, until the time is up. A variant that fails to
    /// compile, or whose result differs from the plain one's, yields to the next.
    Usage tune(std::span<Kernel> kernels, Budget& budget, const TuningContext& context);
    /// Compiles the chosen variant, or else chooses one that compiles.
    void settle(Kernel& kernel);
    /// Puts the programs that sessions have used in the cache.
    void save();

    /// The name is empty if there is none. That counts as a miss of the cache if `isNeeded`.
    TuningResult recall(const std::string& key, const Budget& budget, bool isNeeded);
    /// What the time did not reach is remembered too, with that time, so that the next start is quick.
    void remember(const std::string& key, std::string_view name, const Budget& budget, bool wasTimed);

private:
    struct Job {
        const Kernel* kernel;
        size_t variant;
        bool isNeeded = true;
        const Pipeline* pipeline = nullptr;
    };

    bool recall(Kernel& kernel, const std::string& key, const Budget& budget);
    bool tuneTogether(std::span<Kernel* const> kernels, Budget& budget, const TuningContext& context, Usage& usage);
    bool compileAwake(std::span<Job> jobs, const TuningContext& context, double seconds);
    bool compileAll(std::span<Job> jobs, double seconds = 0);
    void choose(Kernel& kernel, std::span<const Job> jobs, size_t breadth, const TuningContext& context, Usage& usage);

    Device& device_;
    Cache& cache_;
    std::mutex mutex_;
    std::set<const Pipeline*> used_;
};

}  // namespace minnow::impl::gpu
