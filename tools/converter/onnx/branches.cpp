// The members of Scope that build an If: for ONNX's If op, and for a fork, which lowers the rest of a graph twice
// because a rank depends on a condition or on a dynamic size.

#include <algorithm>

#include "converter/onnx/scope.hpp"
#include "converter/onnx/sequences.hpp"

namespace minnow::impl::onnx {
namespace {

/// Runs `lower`. If it adds problems that all say that the model is invalid, this removes them and throws the first, so
/// that it becomes an error of that branch alone.
Items withOwnFailure(Problems& problems, const std::function<Items()>& lower) {
    const auto known = std::ssize(problems);
    try {
        return lower();
    } catch (const Poisoned&) {
        const auto own = std::span(problems).subspan(known);
        if (own.empty() || std::ranges::count(own, Fault::InvalidModel, &Error::fault) < std::ssize(own)) throw;
        const std::string cause = own[0].what();
        problems.erase(problems.begin() + known, problems.end());
        invalid("{}", cause);
    }
}

/// Checks that the outputs of two branches have the same structure. Where two sequences differ, this adds to `stacks`
/// the type of stack that both must become, and throws LowerAgain.
void reconcile(const Items& first, const Items& second, std::map<size_t, ElementType>& stacks) {
    const size_t known = stacks.size();
    for (size_t i = 0; i < first.size() && i < second.size(); ++i) {
        const Item& a = first[i];
        const Item& b = second[i];
        if (a.kind == b.kind && a.parts.size() == b.parts.size() && a.elementSizes == b.elementSizes) continue;
        try {
            stacks.emplace(i, *commonElementType({a, b}));
        } catch (const Error&) {
            throw RanksDiffer();
        }
    }
    if (stacks.size() > known) throw LowerAgain{};
}

}  // namespace

// An If passes only tensors, so a sequence leaves it as its parts.
Items Scope::branch(Var condition, const Arm& yes, const Arm& no, Ending ending) const {
    std::optional<Items> structure;
    std::map<size_t, ElementType> stacks;
    const auto bodyOf = [&](const Arm& arm) {
        return [&](Subgraph& graph) {
            Scope scope(*this, graph);
            scope.ending_ = ending;
            Items outputs = withOwnFailure(model_.problems, [&] { return arm(scope); });
            for (const auto& [i, type] : stacks) outputs.at(i) = toStack(outputs.at(i), type, graph.builder());
            if (structure) reconcile(*structure, outputs, stacks);
            structure = outputs;
            return outputs.parts();
        };
    };
    for (;; structure.reset()) {
        try {
            const Vars parts = converter::branch(condition, bodyOf(yes), bodyOf(no), ending == Ending::Model);
            auto next = parts.begin();
            return structure->withParts([&] { return *next++; });
        } catch (const LowerAgain&) {  // NOLINT(bugprone-empty-catch): the next round makes the stacks
        }
    }
}

std::optional<bool> Scope::isOne(Var x, int64_t axis) const {
    constexpr int64_t kMaxForkedNodes = 1024;
    const Dim size = x.shape()[axis];
    if (size.isNumber() || (size - 2).isNonNegative()) return size == 1;
    if (const auto known = ones_.find(size.text()); known != ones_.end()) return known->second;
    if (model_.forkedNodes > kMaxForkedNodes) return std::nullopt;
    throw SizeFork{size.text(), equal(x.size(axis), 1)};
}

Items Scope::forkOnSize(const SizeFork& fork, const GraphProto& graph, int node,
                        const Continuation& continuation) const {
    // The cost is capped so that, in a graph of any length, the budget covers the seven forks of three dynamic sizes.
    model_.forkedNodes += std::clamp<int64_t>(std::ssize(graph.node) - node, 16, 160);
    const auto rest = [&](bool isOne) {
        return [&, isOne](Scope& scope) {
            scope.ones_[fork.size] = isOne;
            return scope.lowerFrom(graph, node, continuation);
        };
    };
    try {
        return branch(fork.isOne, rest(true), rest(false), ending_ == Ending::Model ? Ending::Model : Ending::Branch);
    } catch (const RanksDiffer&) {
        if (ending_ != Ending::Elsewhere) throw;
    }
    const auto refuse = [&](Scope& /*scope*/) -> Items {
        invalid("where {} is 1, a Squeeze without axes changes the rank of what a loop's body gives", fork.size);
    };
    return branch(fork.isOne, refuse, rest(false));
}

}  // namespace minnow::impl::onnx
