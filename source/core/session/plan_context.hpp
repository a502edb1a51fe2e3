#pragma once

#include <functional>
#include <map>
#include <utility>

#include "core/reference/reference.hpp"
#include "core/session/backend.hpp"

namespace minnow::impl {

/// What an app supplies for a Custom node. The inputs end with the attributes.
struct CustomOp {
    using Callback = std::function<void(const Custom& op, reference::Inputs inputs, std::span<Tensor* const> outputs)>;
    Callback resize;  ///< Resizes the outputs, given the inputs' sizes.
    Callback run;
};
using CustomOps = std::map<std::string, CustomOp, std::less<>>;

/// Sees each value that a kernel has written, in the graph or in one inside it.
using Observer = std::function<void(const Graph& graph, ValueId value, const Tensor& tensor)>;

struct KernelReport;
using KernelHook = std::function<void(const KernelReport& kernel, bool isDone)>;

/// What a session's plan shares with the plans of its branches and loops.
struct PlanContext {
    std::vector<Backend*> backends;
    Bindings bindings;  ///< The hinted sizes at first, and the real ones from each resize on.
    CustomOps customOps;
    Observer observer;
    bool fuses = true;
    ModelLimits limits{};
    bool isStrict = false;  ///< A backend may no longer decline what it has taken.
    bool isTimed = false;
    KernelHook onKernel{};
    std::atomic<bool> isCancelled = false;
    int placements = 0;  ///< Counts the times that a plan was built.
    int64_t trips = 0;   ///< Of all loops, in this run.
    int64_t bytes = 0;   ///< Of all claims.
};

/// A share of a session's limit on memory.
class MemoryClaim {
public:
    explicit MemoryClaim(PlanContext& context) : context_(context) {}
    MemoryClaim(const MemoryClaim&) = delete;
    MemoryClaim& operator=(const MemoryClaim&) = delete;
    ~MemoryClaim() { context_.bytes -= bytes_; }

    void release() { context_.bytes -= std::exchange(bytes_, 0); }
    void raiseTo(int64_t bytes) {
        if (bytes <= bytes_) return;
        context_.limits.expect(&ModelLimits::memory, context_.bytes - bytes_ + bytes);
        context_.bytes += bytes - std::exchange(bytes_, bytes);
    }

private:
    PlanContext& context_;
    int64_t bytes_ = 0;
};

}  // namespace minnow::impl
