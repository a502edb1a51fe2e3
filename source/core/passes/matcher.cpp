#include "core/passes/matcher.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "core/passes/passes.hpp"

namespace minnow::impl::pattern {

namespace {

std::span<const ValueId> dataInputsOf(const Node& node) {
    return isA<ShapeOf>(node.op) ? std::span<const ValueId>() : node.inputs;
}

}  // namespace

Pattern Pattern::where(std::function<bool(const Match&)> holds) const {
    return Pattern({.alternatives = {*this}, .holds = std::move(holds)});
}

Pattern Pattern::shared() const {
    Parts parts = *parts_;
    parts.isShared = true;
    return Pattern(std::move(parts));
}

Pattern near(double number) {
    // No exporter rounds 0, and a tiny number in its place is an epsilon.
    const double tolerance = number == 0 ? 0 : 2e-7;
    return Pattern({.accepts = [=](const Value& value) {
        return value.constant && value.shape.empty() && std::abs(value.constant->real(0) - number) <= tolerance;
    }});
}

Pattern call(Function function, std::vector<Pattern> inputs) {
    return Pattern(
        {.computedBy =
             [=](const Op& op) { return isA<Elementwise>(op) && std::get<Elementwise>(op).function == function; },
         .inputs = std::move(inputs)});
}

Match::Match(Graph& graph) : graph_(graph) {
    index();
    std::iota(places_.begin(), places_.end(), 0);
    for (const Port& output : graph.outputs) ++uses_[output.value];
}

void Match::index() {
    producers_.resize(graph_.values.size(), kNoNode);
    uses_.resize(graph_.values.size());
    for (auto id = static_cast<NodeId>(places_.size()); id < std::ssize(graph_.nodes); ++id) {
        for (const ValueId input : dataInputsOf(graph_.nodes[id])) ++uses_[input];
        for (const ValueId output : graph_.nodes[id].outputs) producers_[output] = id;
        places_.push_back(root_);
    }
}

void Match::sortNodes() {
    Sizes order = axesOf(places_.size());
    std::ranges::stable_sort(order, {}, [&](int64_t id) { return std::pair(places_[id], places_[id] == id); });
    std::vector<Node> nodes;
    for (const int64_t id : order) nodes.push_back(std::move(graph_.nodes[id]));
    graph_.nodes = std::move(nodes);
}

const Node* Match::producer(ValueId value) const {
    return value < std::ssize(producers_) && producers_[value] != kNoNode ? &graph_.nodes[producers_[value]] : nullptr;
}

std::optional<double> Match::numberIn(ValueId value) const {
    const Constant& tensor = graph_.values[value].constant;
    return tensor && tensor->count() == 1 ? std::optional(tensor->real(0)) : std::nullopt;
}

// A depth-first search with backtracking. Each goal is a pattern that must match a value.
bool Match::solve(Goals goals) {
    const auto holds = [&](const auto& binding) { return !binding.first->holds || binding.first->holds(*this); };
    if (goals.empty()) return isSelfContained() && std::ranges::all_of(bound_, holds);
    const Pattern pattern = goals.back().first;
    const ValueId value = goals.back().second;
    goals.pop_back();
    if (has(pattern)) return bound_[pattern] == value && solve(std::move(goals));
    const Node* node = producer(value);
    if (pattern->accepts && !pattern->accepts(graph_.values[value])) return false;
    if (pattern->computedBy &&
        !(node && pattern->computedBy(node->op) && node->inputs.size() >= pattern->inputs.size()))
        return false;

    const auto solveWith = [&](std::span<const Pattern> patterns, const std::vector<ValueId>& values) {
        Goals more = goals;
        for (size_t i = 0; i < patterns.size(); ++i) more.emplace_back(patterns[i], values.at(i));
        return solve(std::move(more));
    };
    bound_[pattern] = value;
    for (const Pattern& alternative : pattern->alternatives) {
        if (solveWith({&alternative, 1}, {value})) return true;
    }
    if (pattern->computedBy) {
        const bool commutes = computes(*node, Function::Add) || computes(*node, Function::Mul);
        if (solveWith(pattern->inputs, node->inputs) ||
            (commutes && solveWith(pattern->inputs, {node->inputs[1], node->inputs[0]})))
            return true;
    } else if (pattern->alternatives.empty() && solve(goals)) {
        return true;
    }
    bound_.erase(pattern);
    return false;
}

bool Match::isSelfContained() const {
    std::set<const Node*> nodes;
    std::map<ValueId, int64_t> usesInside;
    for (const auto& [pattern, value] : bound_) {
        if (!pattern->computedBy || !nodes.insert(producer(value)).second) continue;
        for (const ValueId input : producer(value)->inputs) ++usesInside[input];
    }
    return std::ranges::all_of(bound_, [&](const auto& binding) {
        const auto& [pattern, value] = binding;
        return !pattern->computedBy || pattern->isShared || producers_.at(value) == root_ ||
               usesInside[value] == uses_.at(value);
    });
}

Node& Match::replace(Op op, std::vector<ValueId> inputs) {
    Node& root = graph_.nodes[root_];
    std::vector released(dataInputsOf(root).begin(), dataInputsOf(root).end());
    root.op = std::move(op);
    root.inputs = std::move(inputs);
    uses_.resize(graph_.values.size());  // The rewrite may have added constants.
    for (const ValueId input : dataInputsOf(root)) ++uses_[input];
    while (!released.empty()) {
        const ValueId value = released.back();
        released.pop_back();
        Node* dead = --uses_[value] == 0 && producer(value) ? &graph_.nodes[producers_[value]] : nullptr;
        if (!dead || dead->outputs.size() > 1) continue;
        // The root takes the dead node's list and does not copy it, or a long chain of rewrites would be quadratic.
        dead->names.insert(dead->names.end(), root.names.begin(), root.names.end());
        std::swap(root.names, dead->names);
        std::ranges::copy(dataInputsOf(*dead), std::back_inserter(released));
    }
    changed_ = true;
    return root;
}

void Match::replace(const std::function<composite::Var(GraphBuilder&)>& build, GraphBuilder::Weights weights) {
    const std::vector<std::string> names = graph_.nodes[root_].names;
    const auto firstNew = static_cast<NodeId>(graph_.nodes.size());
    GraphBuilder builder(std::move(graph_), weights);
    builder.setNames(names);
    const ValueId result = build(builder).id();
    graph_ = builder.release();
    index();
    adopt(result, firstNew);
}

void Match::tryReplace(const std::function<composite::Var(GraphBuilder&)>& build) {
    const Node root = graph_.nodes[root_];
    const auto firstNew = static_cast<NodeId>(graph_.nodes.size());
    GraphBuilder builder(std::move(graph_), GraphBuilder::Weights::Dequantize);
    std::optional<ValueId> result;
    try {
        builder.setNames(root.names);
        result = build(builder).id();
    } catch (const Error&) {
        result.reset();
    }
    graph_ = builder.release();
    index();
    changed_ = true;
    if (result && graph_.values[*result].shape == graph_.resultOf(root).shape) adopt(*result, firstNew);
}

void Match::adopt(ValueId result, NodeId firstNew) {
    const Node* last = producers_[result] >= firstNew && uses_[result] == 0 ? producer(result) : nullptr;
    if (!last || last->outputs.size() > 1) {
        replace(Elementwise{}, {result});
    } else {
        // The root takes the place of the last node, which is then dead and no longer counts as a reader.
        for (const ValueId input : dataInputsOf(*last)) --uses_[input];
        replace(last->op, last->inputs);
    }
    // The root may be a mere view of the fast op that does the work.
    for (Node& node : std::span(graph_.nodes).subspan(firstNew)) {
        if (isFastOp(node.op)) node.names = graph_.nodes[root_].names;
    }
}

void Match::forward(ValueId value) {
    const ValueId result = graph_.nodes[root_].outputs[0];
    forwarded_[result] = value;
    uses_[value] += uses_[result];
}

bool rewrite(Graph& graph, const Pattern& pattern, const std::function<void(Match&)>& apply) {
    Match match(graph);
    for (const auto count = std::ssize(graph.nodes); match.root_ < count; ++match.root_) {
        Node& node = graph.nodes[match.root_];
        for (ValueId& input : node.inputs) {
            if (!match.forwarded_.contains(input)) continue;
            input = match.forwarded_[input];
            match.changed_ = true;
        }
        match.bound_.clear();
        if (match.solve({{pattern, node.outputs[0]}})) apply(match);
    }
    if (!match.changed_) return false;
    match.sortNodes();
    removeDeadNodes(graph);
    return true;
}

}  // namespace minnow::impl::pattern
