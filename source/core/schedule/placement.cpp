#include "core/schedule/placement.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace minnow::impl {
namespace {

/// The ready set of a topological sort: the nodes whose producers have all been taken.
class ReadyNodes {
public:
    ReadyNodes(const Graph& graph, const Uses& uses) : graph_(graph), uses_(uses), missing_(graph.nodes.size()) {
        for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
            missing_[id] = std::ranges::count_if(graph.nodes[id].inputs,
                                                 [&](ValueId input) { return uses.producer(input) != kNoNode; });
            if (missing_[id] == 0) ready_.insert(id);
        }
    }

    const std::set<NodeId>& nodes() const { return ready_; }

    void take(NodeId id) {
        ready_.erase(id);
        for (const ValueId output : graph_.nodes[id].outputs) {
            for (const NodeId consumer : uses_.consumers(output)) {
                if (--missing_[consumer] == 0) ready_.insert(consumer);
            }
        }
    }

private:
    const Graph& graph_;
    const Uses& uses_;
    std::vector<int64_t> missing_;
    std::set<NodeId> ready_;
};

/// Returns whether the node's shape rule needs a value that a run of `segment` computes. `segment` must ascend.
bool waitsFor(const Graph& graph, const Uses& uses, const Node& node, const std::vector<NodeId>& segment) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (!isShapeInput(node.op, i) || graph.values[node.inputs[i]].isShapeArithmetic) continue;
        if (std::ranges::binary_search(segment, uses.producer(node.inputs[i]))) return true;
    }
    return false;
}

double countOf(const Value& value, const Bindings& hints) {
    return static_cast<double>(product(value.shape).evaluate(hints));
}

/// Estimates a node's cost, in elements of a pointwise op. A GEMM of dynamic size may grow without bound, so it costs
/// infinity.
double workOf(const Graph& graph, const Node& node, const Bindings& hints) {
    constexpr double kMacsPerElement = 16;
    const Value& result = graph.resultOf(node);
    if (!isA<Conv, MatMul>(node.op))
        return std::max(countOf(result, hints),
                        node.inputs.empty() || isA<Gather>(node.op) ? 0 : countOf(graph.values[node.inputs[0]], hints));
    if (!isStatic(result.shape)) return INFINITY;
    const Shape& weights = graph.values[node.inputs[1]].shape;
    const Dim depth = isA<Conv>(node.op) ? product(std::span(weights).subspan(1)) : weights.end()[-2];
    return countOf(result, hints) * (1 + static_cast<double>(depth.evaluate(hints)) / kMacsPerElement);
}

}  // namespace

Placement::Placement(const Graph& graph, Backends backends, const Bindings& hints)
    : graph_(graph), backends_(backends), hints_(hints), choices_(graph.nodes.size()), reasons_(graph.nodes.size()) {
    for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) settle(id);
}

bool Placement::isHostOnly(NodeId node) const {
    return graph_.isShapeArithmetic(graph_.nodes[node]) || isHostOp(graph_.nodes[node].op);
}

void Placement::settle(NodeId node) {
    if (isHostOnly(node)) {
        choices_[node] = backends_.size();
    } else if (choices_[node] < backends_.size()) {
        const Refusal refusal = backends_[choices_[node]]->declines(graph_, graph_.nodes[node], hints_);
        if (refusal) decline(node, *refusal);
    }
}

void Placement::decline(NodeId node, const std::string& reason) {
    if (choices_[node] == backends_.size()) return;
    if (reasons_[node].empty()) reasons_[node] = formatted("{}: {}", backends_[choices_[node]]->name(), reason);
    ++choices_[node];
    settle(node);
}

bool Placement::fellBack(NodeId node) const { return backends_.size() > 1 && choices_[node] > 0 && !isHostOnly(node); }

NodeId Placement::fallbackToJoin(const Segment& segment, const Uses& uses) const {
    // The unit of cost is the CPU's time for one element of a pointwise op. A round trip to a GPU is some 0.1 ms.
    constexpr double kRoundTrip = 2e5;
    constexpr double kTransfer = 2;
    // Dynamic sizes may grow until the round trip is negligible, so it counts only for fixed ones.
    const auto isFixed = [&](NodeId id) { return isStatic(graph_.resultOf(graph_.nodes[id]).shape); };
    double gain = std::ranges::all_of(segment.nodes, isFixed) ? kRoundTrip : 0;
    NodeId fallback = kNoNode;
    const auto isOutside = [&](NodeId id) {
        if (id != kNoNode && fellBack(id)) fallback = id;
        return !std::ranges::binary_search(segment.nodes, id);
    };
    std::set<ValueId> transferred;
    for (const NodeId id : segment.nodes) {
        const Node& node = graph_.nodes[id];
        if (graph_.isShapeArithmetic(node)) continue;
        gain -= workOf(graph_, node, hints_);
        for (const ValueId input : node.inputs) {
            if (isOutside(uses.producer(input)) && !graph_.values[input].constant) transferred.insert(input);
        }
        const ValueId result = node.outputs[0];
        if (std::ranges::count_if(uses.consumers(result), isOutside) > 0 || uses.isOutput(result))
            transferred.insert(result);
    }
    for (const ValueId value : transferred) gain += kTransfer * countOf(graph_.values[value], hints_);
    return gain > 0 ? fallback : kNoNode;
}

std::vector<Segment> Placement::segments(const Uses& uses) {
    const std::vector<Segment> first = cut(uses);
    std::vector<std::pair<const Segment*, std::string>> moves;
    for (const Segment& segment : first) {
        const bool isOnDevice = backends_.size() > 1 && segment.backend == backends_[0];
        if (const NodeId fallback = isOnDevice ? fallbackToJoin(segment, uses) : kNoNode; fallback != kNoNode)
            moves.emplace_back(&segment, reasons_[fallback] + "; the work beside that is not worth a transfer");
    }
    for (const auto& [segment, reason] : moves) {
        for (const NodeId id : segment->nodes) {
            if (!isHostOnly(id)) reasons_[id] = reason;
            decline(id, reason);
        }
    }
    return moves.empty() ? first : cut(uses);
}

std::vector<Segment> Placement::cut(const Uses& uses) const {
    std::vector<Segment> segments;
    ReadyNodes ready(graph_, uses);
    while (!ready.nodes().empty()) {
        // The least preferred work goes first, so that as much as can be is ready when the preferred backend starts.
        const NodeId first = *std::ranges::max_element(ready.nodes(), {}, [&](NodeId id) { return choices_[id]; });
        const size_t choice = choices_[first];
        Segment segment{choice < backends_.size() ? backends_[choice] : nullptr, {first}};
        ready.take(first);
        for (auto next = ready.nodes().begin(); segment.backend && next != ready.nodes().end();) {
            const NodeId id = *next;
            const Node& node = graph_.nodes[id];
            if (graph_.isShapeArithmetic(node) ||
                (choices_[id] == choice && !waitsFor(graph_, uses, node, segment.nodes))) {
                segment.nodes.insert(std::ranges::upper_bound(segment.nodes, id), id);
                ready.take(id);
            }
            next = ready.nodes().upper_bound(id);
        }
        segments.push_back(std::move(segment));
    }
    return segments;
}

}  // namespace minnow::impl
