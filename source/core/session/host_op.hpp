#pragma once

#include "core/session/plan.hpp"

namespace minnow::impl {

/// One node at work on host tensors: a reference kernel, an If, a Loop, a RandomKey or an app's own op.
class HostOp {
public:
    static std::unique_ptr<HostOp> create(Plan& plan, const Node& node);
    HostOp(Plan& plan, const Node& node);
    virtual ~HostOp() = default;

    /// For an op whose shape rule is not Minnow's.
    virtual void resize() {}
    virtual void run() = 0;
    /// The plans of the node's graphs.
    const std::vector<std::unique_ptr<Plan>>& children() const { return children_; }

protected:
    void bindOutputs();

    Plan& plan_;
    const Node& node_;
    MemoryClaim claim_;  ///< For the outputs that only a run sizes.
    std::vector<const Tensor*> inputs_;
    std::vector<Tensor*> outputs_;
    std::vector<std::unique_ptr<Plan>> children_;
};

}  // namespace minnow::impl
