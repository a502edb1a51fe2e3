#pragma once

#include "core/session/plan_context.hpp"

namespace minnow::impl {

/// Records the numbers that the symbols among `symbolic` now stand for, and checks the other sizes against them.
void bindSymbols(const std::vector<Dim>& symbolic, const Sizes& actual, Bindings& bindings);

/// Works out the sizes of a segment's values from those that enter it, by the shape rules on numbers.
class SizeComputer {
public:
    /// `nodes` ascend.
    SizeComputer(const Graph& graph, std::span<const NodeId> nodes, PlanContext& context);

    /// Whether its sizes wait for a run of the segments before it.
    bool needsData() const { return needsData_; }

    /// Whether anything that the sizes follow from has changed since confirm(). Allocates nothing if not.
    bool isStale(std::span<Tensor> tensors);
    /// Sets the sizes of the nodes' outputs in `tensors`, does their shape arithmetic, and binds their symbols. A
    /// tensor that has memory keeps enough, and claims it. The others lie in a backend's memory, or nowhere.
    void update(std::span<Tensor> tensors);
    /// Says that everything has been brought up to the last update().
    void confirm() { confirmed_ = true; }
    void forget() { confirmed_ = false; }

private:
    void updateNode(const Node& node, std::span<Tensor> tensors, int64_t& claimed);

    const Graph& graph_;
    PlanContext& context_;
    MemoryClaim claim_;
    std::vector<NodeId> nodes_;
    std::vector<ValueId> shapesRead_;
    std::vector<ValueId> elementsRead_;
    Sizes seen_;
    Sizes now_;
    bool needsData_ = false;
    bool confirmed_ = false;
};

}  // namespace minnow::impl
