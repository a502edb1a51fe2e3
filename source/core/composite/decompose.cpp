#include "core/composite/decompose.hpp"

#include <algorithm>

#include "core/composite/decompositions.hpp"
#include "core/passes/matcher.hpp"
#include "core/passes/passes.hpp"

namespace minnow::impl::composite {
namespace {

Var decompose(const Op& op, const Vars& inputs) {
    return std::visit(
        [&]<class Kind>(const Kind& kind) -> Var {
            if constexpr (requires { decomposition(kind, inputs); }) return decomposition(kind, inputs);
            fail(Fault::Internal, "{} has no decomposition", Kind::kName);
        },
        op);
}

/// Returns a copy of the graph that remembers its original.
Graph specializable(std::shared_ptr<const Graph> graph) {
    Graph own = *graph;
    if (!own.original) own.original = std::move(graph);
    return own;
}

/// Drops the outputs of an If that nothing reads, so that its branches need not compute them.
void dropUnusedOutputs(Node& node, If& op, const Uses& uses) {
    const auto isUnused = [&](ValueId output) { return !uses.isOutput(output) && uses.consumers(output).empty(); };
    if (std::ranges::none_of(node.outputs, isUnused) || std::ranges::all_of(node.outputs, isUnused)) return;
    for (std::shared_ptr<const Graph>* branch : {&op.thenBranch, &op.elseBranch}) {
        Graph own = specializable(*branch);
        for (size_t i = own.outputs.size(); i-- > 0;) {
            if (isUnused(node.outputs[i])) own.outputs.erase(own.outputs.begin() + static_cast<ptrdiff_t>(i));
        }
        removeDeadNodes(own);
        *branch = std::make_shared<const Graph>(std::move(own));
    }
    std::erase_if(node.outputs, isUnused);
}

}  // namespace

Var addFast(const Op& op, const Vars& inputs) {
    const auto isKnown = [](Var x) { return x.constant() || x.builder()[x.id()].isShapeArithmetic; };
    const Var y = add(op, inputs);  // This checks the inputs, on which the decomposition relies.
    return std::ranges::all_of(inputs, isKnown) ? decompose(op, inputs) : y;
}

std::shared_ptr<const Graph> specialized(std::shared_ptr<const Graph> graph, bool raises, const TakesNode& takes) {
    Graph own = specializable(std::move(graph));
    if (raises) raiseFastOps(own);
    const pattern::Pattern fast({.computedBy = isFastOp});
    const auto decomposeIfDeclined = [&](pattern::Match& m) {
        const Node node = m.node(fast);
        if (takes(own, node)) return;
        about(node, [&] {
            m.replace([&](GraphBuilder& builder) { return decompose(node.op, varsOf(builder, node.inputs)); });
        });
    };
    while (rewrite(own, fast, decomposeIfDeclined)) {
    }
    const Uses uses(own);
    for (Node& node : own.nodes) {
        if (auto* loop = std::get_if<Loop>(&node.op)) loop->body = specialized(loop->body, raises, takes);
        if (auto* both = std::get_if<If>(&node.op)) {
            dropUnusedOutputs(node, *both, uses);
            *both = {specialized(both->thenBranch, raises, takes), specialized(both->elseBranch, raises, takes)};
        }
    }
    return std::make_shared<const Graph>(std::move(own));
}

}  // namespace minnow::impl::composite
