#pragma once

#include <functional>
#include <map>

#include "core/ops/reference/reference.hpp"
#include "core/schedule/backend.hpp"
#include "core/session/noise.hpp"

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
    MemoryBudget& memory;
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
    Noise noise{};
};

}  // namespace minnow::impl
