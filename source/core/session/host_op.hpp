// Runs the nodes that no backend takes, one at a time on host tensors. That includes control flow: If and Loop own a
// Plan for each subgraph, which may in turn run on a GPU.

#pragma once

#include "core/session/plan.hpp"

namespace minnow::impl {

/// Executes one node on host tensors: a reference kernel, an If, a Loop, a RandomKey or a custom op.
class HostOp {
public:
    static std::unique_ptr<HostOp> create(Plan& plan, const Node& node);
    HostOp(Plan& plan, const Node& node);
    virtual ~HostOp() = default;

    /// Sizes the outputs of a custom op, whose shape rule is the app's. Other ops do nothing here.
    virtual void resize() {}
    virtual void run() = 0;
    /// Returns the plans of the node's subgraphs.
    const std::vector<std::unique_ptr<Plan>>& children() const { return children_; }

protected:
    void bindOutputs();

    Plan& plan_;
    const Node& node_;
    MemoryClaim claim_;  ///< It covers the outputs that the op sizes itself.
    std::vector<const Tensor*> inputs_;
    std::vector<Tensor*> outputs_;
    std::vector<std::unique_ptr<Plan>> children_;
};

}  // namespace minnow::impl
