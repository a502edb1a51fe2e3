#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "core/base/error.hpp"
#include "core/session/schedule.hpp"

namespace minnow::impl {

/// Why something is declined, or nothing if it is accepted.
using Refusal = std::optional<std::string>;

struct KernelSummary {
    std::string name;
    std::vector<NodeId> nodes;
};

struct Usage {
    int64_t activationBytes = 0;
    int64_t variantsTimed = 0;

    Usage& operator+=(const Usage& other) {
        activationBytes += other.activationBytes;
        variantsTimed += other.variantsTimed;
        return *this;
    }
};

/// A segment that a backend has compiled.
class Executable {
public:
    virtual ~Executable() = default;
    /// Plans memory and records work for these sizes.
    virtual void resize(const Bindings& bindings) = 0;
    /// `tensors` is indexed by ValueId. It holds the Input storages, and has room for the Output ones.
    virtual void run(std::span<Tensor> tensors) = 0;
    /// In the order in which they run, transfers included.
    virtual std::vector<KernelSummary> kernels() const = 0;
    virtual Usage usage() const { return {}; }
};

/// A backend's one way to take back its word on a region, as when the driver will not compile it. The nodes are
/// placed again: apart if there are several, else on the next backend.
class RegionDeclined : public Error {
public:
    RegionDeclined(const Region& region, const std::string& reason)
        : Error(Fault::Device, reason), nodes_(region.nodes) {}
    const std::vector<NodeId>& nodes() const { return nodes_; }

private:
    std::vector<NodeId> nodes_;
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

    virtual Refusal declines(const Graph& graph, const Node& node, const Bindings& hints) const = 0;
    /// Creates and tunes the kernels at the hinted sizes. They must be right at any size. May throw RegionDeclined.
    virtual std::unique_ptr<Executable> compile(Schedule schedule, const Bindings& hints) = 0;
};

}  // namespace minnow::impl
