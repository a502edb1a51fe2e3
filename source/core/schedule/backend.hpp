#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "core/base/error.hpp"
#include "core/schedule/memory_budget.hpp"
#include "core/schedule/schedule.hpp"

namespace minnow::impl {

/// Why something is declined, or nothing if it is accepted.
using Refusal = std::optional<std::string>;

struct KernelSummary {
    std::string name;
    std::vector<NodeId> nodes;
    double seconds = 0;  ///< In all timed runs.
    Workload load{};
    std::string algorithm{};  ///< Where the tuner has a choice of them.
};

struct Usage {
    int64_t activationBytes = 0;
    int64_t variantsTimed = 0;
    int64_t variantsDropped = 0;  ///< Those that won, and gave another result than the plain one.
    int64_t cacheHits = 0;
    int64_t cacheMisses = 0;
    double compileSeconds = 0;
    double tuneSeconds = 0;
    double packSeconds = 0;
    int64_t programsLacking = 0;  ///< Asked of a build with no compiler, and not among the model's.

    Usage& operator+=(const Usage& other) {
        activationBytes += other.activationBytes;
        variantsTimed += other.variantsTimed;
        variantsDropped += other.variantsDropped;
        cacheHits += other.cacheHits;
        cacheMisses += other.cacheMisses;
        compileSeconds += other.compileSeconds;
        tuneSeconds += other.tuneSeconds;
        packSeconds += other.packSeconds;
        programsLacking += other.programsLacking;
        return *this;
    }
};

/// What is asked of one run.
struct RunControl {
    const std::atomic<bool>& isCancelled;
    bool isTimed = false;
    /// If set, it is called before and after each of Executable::kernels() that is no transfer.
    std::function<void(size_t kernel, bool isDone)> onKernel{};

    void stopIfCancelled() const {
        if (isCancelled) fail(Fault::Cancelled, "the run was cancelled");
    }
};

/// A segment that a backend has compiled.
class Executable {
public:
    virtual ~Executable() = default;
    /// Plans memory and records work for these sizes. `budget` is always the same, and outlives the backend. May throw
    /// Declined.
    virtual void resize(const Bindings& bindings, MemoryBudget& budget) = 0;
    /// `tensors` is indexed by ValueId. It holds the Input storages, and has room for the Output ones. An
    /// input may be remote.
    virtual void run(std::span<Tensor> tensors, const RunControl& control) = 0;
    /// Frees what the next resize() can make again.
    virtual void trim() {}
    /// In the order in which they run, transfers included.
    virtual std::vector<KernelSummary> kernels(const Bindings& bindings) const = 0;
    virtual Usage usage() const { return {}; }
};

/// A backend's one way to take back its word.
class Declined : public Error {
public:
    /// On a region, as when the driver will not compile it. Its nodes are placed again: apart if there are several,
    /// else on the next backend.
    Declined(const Region& region, const std::string& reason) : Error(Fault::Device, reason), nodes(region.nodes) {}
    /// On some nodes, which all go to the next backend, as when a tensor has outgrown the device. With none, the whole
    /// segment goes.
    explicit Declined(const std::string& reason, std::vector<NodeId> leaving = {})
        : Error(Fault::Device, reason), nodes(std::move(leaving)), splits(false) {}

    std::vector<NodeId> nodes;
    bool splits = nodes.size() > 1;
};

/// What a run throws for data that a region cannot take.
struct RegionFailed : Error {
    RegionFailed(const Region& region, const std::string& reason)
        : Error(Fault::InvalidModel, reason), node(region.nodes.at(0)) {}

    NodeId node;
};

/// A device, as one session uses it.
class Backend {
public:
    virtual ~Backend() = default;

    virtual std::string_view name() const = 0;
    virtual std::string deviceName() const = 0;
    /// See SegmentRequest::lanes.
    virtual int64_t lanes() const = 0;

    /// What all of the session's segments here share.
    virtual Usage usage() const { return {}; }
    virtual void trim() {}

    virtual Refusal declines(const Graph& graph, const Node& node, const Bindings& hints) const = 0;
    /// Creates and tunes the kernels at the hinted sizes. They must be right at any size. May throw Declined.
    virtual std::unique_ptr<Executable> compile(Schedule schedule, const Bindings& hints) = 0;
};

}  // namespace minnow::impl
