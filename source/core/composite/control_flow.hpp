// Builds If and Loop nodes from C++ callbacks, for decompositions and importers. A constant condition is resolved, and
// a short fixed loop is unrolled.

#pragma once

#include <functional>

#include "core/graph/shapes.hpp"

namespace minnow::impl::composite {

/// A Subgraph is a branch or a loop's body under construction.
class Subgraph {
public:
    /// Makes an inlined subgraph, whose nodes go straight into the `outer` graph.
    Subgraph(GraphBuilder& outer, Vars inputs) : builder_(&outer), inputs_(std::move(inputs)) {}
    /// Makes a subgraph of `op`. Each outer value that it reads is appended to `captured`, and becomes a further input
    /// of the node.
    Subgraph(const Op& op, const Vars& nodeInputs, Vars& captured);

    GraphBuilder& builder() const { return *builder_; }
    Var input(size_t index) const { return inputs_.at(index); }
    /// Returns the `count` inputs of a loop's body that follow the iteration number.
    Vars loopInputs(size_t count) const { return {inputs_.begin() + 1, inputs_.begin() + 1 + count}; }
    /// Captures a value of the outer graph, and returns it as a value of this subgraph.
    Var operator()(Var outer);
    Vars operator()(Vars outer);
    std::shared_ptr<const Graph> finish(const Vars& outputs, const std::string& failure = "");

private:
    void takeCaptured();

    std::unique_ptr<GraphBuilder> own_;
    GraphBuilder* builder_;
    Vars inputs_;
    Vars* captured_ = nullptr;
    Vars arguments_;  ///< The subgraph has one argument for each captured value.
};

using Body = std::function<Vars(Subgraph&)>;

/// branch() throws this if an output's rank depends on the condition.
struct RanksDiffer : Error {
    RanksDiffer() : Error(Fault::Unsupported, "the rank of an output depends on which branch is taken") {}
};

/// A lowering throws this if the rank of its result depends on whether a dynamic size is 1. Every value has one rank,
/// so the rest of the subgraph is then lowered once for each answer, inside an If.
struct SizeFork {
    std::string size;
    Var isOne;
};

/// Adds an If. If one of the bodies is invalid, taking it is a run-time error. `ranksMayDiffer` is allowed only where
/// the results are the model's outputs, and nothing else reads them.
Vars branch(Var condition, const Body& yes, const Body& no, bool ranksMayDiffer = false);

/// Adds a Loop. The body takes (iteration number, carried values..., one slice of each scanned input...), and returns
/// (whether to continue, carried values..., slices to stack...). The results are the final carried values, then the
/// stacked slices.
Vars loop(Var iterations, Var condition, const Vars& carried, const Vars& scanned, const Body& body);
/// Works like loop(), but without a condition, so the body returns none. A short fixed loop is unrolled.
Vars repeat(Var iterations, Vars carried, const Vars& scanned, const Body& body);

/// Returns lower(inputs, axis). If the axis is known only at run time, this builds an If for each of the `rank` cases.
Var forAxis(Var axis, int64_t rank, const Vars& inputs, const std::function<Var(const Vars&, int64_t)>& lower);

/// Drops the axes whose size is known to be 1. The rank must be fixed, so a dynamic axis stays, and a run in which it
/// is 1 is refused.
Var squeezeOnes(Var x);

}  // namespace minnow::impl::composite
