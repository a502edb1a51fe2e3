#pragma once

#include <functional>

#include "converter/lowering/shapes.hpp"

namespace minnow::impl::converter {

/// A branch or a loop's body under construction.
class Subgraph {
public:
    /// One that is decided already, so that its nodes go straight into the graph round it.
    Subgraph(GraphBuilder& outer, Vars inputs) : builder_(&outer), inputs_(std::move(inputs)) {}
    /// `captured` gains the outer values that it turns out to need, which become further inputs of the node.
    Subgraph(const Op& op, const Vars& nodeInputs, Vars& captured);

    GraphBuilder& builder() const { return *builder_; }
    Var input(size_t index) const { return inputs_.at(index); }
    /// A value of the graph round it, as one of its own.
    Var operator()(Var outer);
    std::shared_ptr<const Graph> finish(const Vars& outputs, const std::string& failure = "");

private:
    void takeCaptured();

    std::unique_ptr<GraphBuilder> own_;
    GraphBuilder* builder_;
    Vars inputs_;
    Vars* captured_ = nullptr;
    Vars arguments_;  ///< One for each of those captured.
};

using Body = std::function<Vars(Subgraph&)>;

/// What branch() throws if an output's rank depends on the condition.
struct RanksDiffer : Error {
    RanksDiffer() : Error(Fault::Unsupported, "the rank of an output depends on which branch is taken") {}
};

/// If one of the bodies is invalid, taking it is an error of the run. Ranks may differ only where the results are the
/// model's outputs, and nothing else reads them.
Vars branch(Var condition, const Body& yes, const Body& no, bool ranksMayDiffer = false);

/// The body takes (the trip's number, carried..., that slice of each scanned...), and gives (whether to go on,
/// carried..., slices to stack...). The results are the last carried values, then the stacks.
Vars loop(Var trips, Var condition, const Vars& carried, const Vars& scanned, const Body& body);
/// The same with no condition, in or out. A short one is unrolled.
Vars repeat(Var trips, Vars carried, const Vars& scanned, const Body& body);

/// lower(inputs, axis), for one of `rank` axes that may be known only in the run.
Var forAxis(Var axis, int64_t rank, const Vars& inputs, const std::function<Var(const Vars&, int64_t)>& lower);

}  // namespace minnow::impl::converter
