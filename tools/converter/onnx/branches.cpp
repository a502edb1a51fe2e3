// How a Scope lowers branches: those of an If, and the rest of a graph where a rank depends on a condition.

#include <algorithm>

#include "converter/onnx/scope.hpp"
#include "converter/onnx/sequences.hpp"

namespace minnow::impl::onnx {
namespace {

/// Runs `lower`. If it adds problems that all say that the model is invalid, this throws the first in their place.
Items withOwnFailure(Problems& problems, const std::function<Items()>& lower) {
    const auto known = std::ssize(problems);
    try {
        return lower();
    } catch (const Spoiled&) {
        const auto own = std::span(problems).subspan(known);
        if (own.empty() || std::ranges::count(own, Fault::InvalidModel, &Error::fault) < std::ssize(own)) throw;
        const std::string cause = own[0].what();
        problems.erase(problems.begin() + known, problems.end());
        invalid("{}", cause);
    }
}

/// Gives the outputs of two branches one form. Where sequences differ, `stacks` gets the type that both must become.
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

// An If passes only tensors, so a sequence crosses it part by part.
Items Scope::branch(Var condition, const Arm& yes, const Arm& no, Ending ending) const {
    std::optional<Items> form;
    std::map<size_t, ElementType> stacks;
    const auto bodyOf = [&](const Arm& arm) {
        return [&](Subgraph& graph) {
            Scope scope(*this, graph);
            scope.ending_ = ending;
            Items outputs = withOwnFailure(model_.problems, [&] { return arm(scope); });
            for (const auto& [i, type] : stacks) outputs.at(i) = toStack(outputs.at(i), type, graph.builder());
            if (form) reconcile(*form, outputs, stacks);
            form = outputs;
            return outputs.parts();
        };
    };
    for (;; form.reset()) {
        try {
            const Vars parts = converter::branch(condition, bodyOf(yes), bodyOf(no), ending == Ending::Model);
            auto next = parts.begin();
            return form->withParts([&] { return *next++; });
        } catch (const LowerAgain&) {  // NOLINT(bugprone-empty-catch): the next round makes the stacks
        }
    }
}

std::optional<bool> Scope::isOne(Var x, int64_t axis) const {
    constexpr int64_t kMostForkedNodes = 1024;
    const Dim size = x.shape()[axis];
    if (size.isNumber() || (size - 2).isNonNegative()) return size == 1;
    if (const auto known = ones_.find(size.text()); known != ones_.end()) return known->second;
    if (model_.forkedNodes > kMostForkedNodes) return std::nullopt;
    throw SizeFork{size, equal(x.size(axis), 1)};
}

Items Scope::forkOnSize(const SizeFork& fork, const GraphProto& graph, int node, const Sequel& sequel) const {
    // However large the graph is, the budget lasts for the seven forks of three sizes.
    model_.forkedNodes += std::clamp<int64_t>(std::ssize(graph.node) - node, 16, 160);
    const auto rest = [&](bool isOne) {
        return [&, isOne](Scope& scope) {
            scope.ones_[fork.size.text()] = isOne;
            return scope.lowerFrom(graph, node, sequel);
        };
    };
    try {
        return branch(fork.isOne, rest(true), rest(false), ending_ == Ending::Model ? Ending::Model : Ending::Branch);
    } catch (const RanksDiffer&) {
        if (ending_ != Ending::Elsewhere) throw;
    }
    const auto refuse = [&](Scope& /*scope*/) -> Items {
        invalid("where {} is 1, a Squeeze without axes changes the rank of what a loop's body gives", fork.size.text());
    };
    return branch(fork.isOne, refuse, rest(false));
}

}  // namespace minnow::impl::onnx
