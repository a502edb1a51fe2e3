#pragma once

#include "core/schedule/placement.hpp"
#include "core/session/plan_context.hpp"

namespace minnow::impl {

struct KernelReport {
    std::string backend;
    std::string name;
    std::vector<std::string> nodes;
    std::string reason;  ///< Why it is not on the first backend's own kernels, if it is not.
    bool fellBack = false;
    double seconds = 0;  ///< In all timed runs.
    Workload load{};
    std::string_view op{};  ///< The primitive that it is built round. Empty for a transfer or a change of layout.
    std::string algorithm{};
};

/// A graph, placed and compiled: a list of steps that pass values to each other through host tensors.
class Plan {
public:
    /// All outlive the plan.
    Plan(const Graph& graph, PlanContext& context, std::span<const KvCache> kvCaches = {});
    ~Plan();

    const Graph& graph() const { return graph_; }
    PlanContext& context() const { return context_; }
    /// The host tensor of a value. It stays at its address.
    Tensor& tensor(ValueId value) { return tensors_[value]; }
    Tensor& input(size_t index) { return tensor(graph_.inputs[index].value); }
    Tensor& output(size_t index) { return tensor(graph_.outputs[index].value); }

    /// Follows the inputs' sizes as far as they lead without a run.
    void resize();
    /// Resizes whatever is stale as it gets there.
    void run();
    /// Has everything resized again, as if all sizes had changed.
    void forgetSizes();
    /// Frees what a resize can make again.
    void trim();
    /// Whether nothing runs after the segment that computes the value.
    bool endsWith(ValueId value) const;

    std::vector<KernelReport> kernels() const;
    Usage usage() const;

private:
    class Step;

    /// Calls each(step) in order while it returns true. If a backend declines, it places the nodes anew and starts
    /// over.
    template <class Each>
    void forEachStep(Each each);
    void build();
    void placeAgain(const Declined& declined);

    const Graph& graph_;
    PlanContext& context_;
    std::span<const KvCache> kvCaches_;
    Placement placement_;
    std::vector<bool> unfused_;  ///< By node.
    bool isBuilt_ = false;
    const std::vector<NodeId>* current_ = nullptr;  ///< The nodes of the segment at work.
    std::vector<Segment> segments_;
    std::vector<Tensor> tensors_;  ///< By value. Each has its sizes; only those that visit the host have memory.
    std::vector<std::unique_ptr<Step>> steps_;
};

}  // namespace minnow::impl
