#include "core/session/state_flow.hpp"

#include <algorithm>

namespace minnow::impl {
namespace {

using Update = StateFlow::Update;

/// Returns how many nodes read the value's elements, and not only its shape. Being an output counts as one.
int64_t readersOf(const Graph& graph, const Uses& uses, ValueId value) {
    const auto reads = [&](NodeId id) { return !isA<ShapeOf>(graph.nodes[id].op); };
    return std::ranges::count_if(uses.consumers(value), reads) + std::ranges::count(graph.outputs, value, &Port::value);
}

/// Returns the axis along which `present` can extend `past` in place, if there is one. Every reader of either must
/// accept a strided tensor.
std::optional<int64_t> axisOfGrowth(const Graph& graph, const Uses& uses, ValueId past, ValueId present,
                                    const PlanContext& context) {
    if (uses.producer(present) == kNoNode || uses.isOutput(past) || context.backends.empty()) return std::nullopt;
    const Node& node = graph.nodes[uses.producer(present)];
    const auto* concat = std::get_if<Concat>(&node.op);
    if (!concat || node.inputs[0] != past) return std::nullopt;
    const Shape& shape = graph.values[present].shape;
    const int64_t lanes = context.backends[0]->lanes();
    const bool cutsLanes = lanes > 1 && (concat->axis + 1 == std::ssize(shape) || !shape.back().isMultipleOf(lanes));
    if (cutsLanes || !std::ranges::all_of(shape, isKnownAhead)) return std::nullopt;
    for (const ValueId value : {past, present}) {
        for (const NodeId id : uses.consumers(value)) {
            const Node& reader = graph.nodes[id];
            if (isA<ShapeOf>(reader.op)) continue;
            if (isShapeInput(reader.op, std::ranges::find(reader.inputs, value) - reader.inputs.begin()) ||
                context.backends.back()->declines(graph, reader, context.bindings))
                return std::nullopt;
        }
    }
    return concat->axis;
}

/// Returns whether the value is what a merged export outputs for a cache that a branch leaves alone: a constant with a
/// batch of 0.
bool isPlaceholder(const Value& value) { return value.constant && value.shape.size() > 2 && value.shape[0] == 0; }

class StateTracer {
public:
    StateTracer(Graph& graph, PlanContext& context, KvCaches& kvCaches)
        : graph_(graph), uses_(graph), context_(context), kvCaches_(kvCaches) {}

    StateFlow trace(ValueId input, ValueId output, bool mayAppend) {
        StateFlow flow{input, output, graph_.values[output].shape};
        ValueId source = output;
        if (const Node* node = producer(source); node && computes(*node, Function::Cast)) source = node->inputs[0];
        if (Node* node = producer(source); node && isA<If>(node->op)) {
            const bool isAlone = readersOf(graph_, uses_, input) == 1 && readersOf(graph_, uses_, output) == 1;
            // An observer would read the If's output, which has no elements after an Append.
            traceBranches(flow, *node, source, mayAppend && isAlone && source == output && !context_.observer);
        } else if (const auto axis = axisOfGrowth(graph_, uses_, input, output, context_); axis && mayAppend) {
            flow.updates = {Update::Append, Update::Append};
            kvCaches_[&graph_].push_back({input, output, addBuffer(flow, *axis), *axis});
        }
        return flow;
    }

private:
    /// The session's own copy of a branch.
    struct Branch {
        std::shared_ptr<Graph> graph;
        Uses uses;
    };

    Node* producer(ValueId value) {
        return uses_.producer(value) == kNoNode ? nullptr : &graph_.nodes[uses_.producer(value)];
    }

    const Branch& own(std::shared_ptr<const Graph>& branch) {
        if (!branches_.contains(branch.get())) {
            const auto copy = std::make_shared<Graph>(*branch);
            branches_.emplace(copy.get(), Branch{copy, Uses(*copy)});
            branch = copy;
        }
        return branches_.at(branch.get());
    }

    ValueId addBuffer(StateFlow& flow, int64_t axis) {
        const std::string capacity = formatted("?capacity{}", flow.input);
        context_.bindings[capacity] = flow.next[axis].evaluate(context_.bindings);
        TensorType type{graph_.values[flow.input].type, graph_.values[flow.input].shape};
        type.shape[axis] = Dim::symbol(capacity);
        flow.axis = axis;
        return flow.buffer.emplace(graph_.addValue(std::move(type)));
    }

    void traceBranches(StateFlow& flow, Node& node, ValueId result, bool mayAppend) {
        If& op = std::get<If>(node.op);
        if (!op.thenBranch->failure.empty() || !op.elseBranch->failure.empty()) return;
        flow.condition = node.inputs[0];
        const std::array both{&own(op.thenBranch), &own(op.elseBranch)};
        const size_t index = std::ranges::find(node.outputs, result) - node.outputs.begin();
        const size_t argument =
            std::find(node.inputs.begin() + 1, node.inputs.end(), flow.input) - node.inputs.begin() - 1;
        const auto reads = [&](const Branch& branch) {
            return argument + 1 < node.inputs.size() &&
                   readersOf(*branch.graph, branch.uses, branch.graph->inputs[argument].value) > 0;
        };
        for (size_t i = 0; i < both.size(); ++i) {
            const Graph& branch = *both[i]->graph;
            const ValueId present = branch.outputs[index].value;
            const Value& value = branch.values[present];
            if (isPlaceholder(value)) {
                flow.updates[i] = Update::Keep;
            } else if (value.shape.size() == flow.next.size() && grows(graph_.values[flow.input].shape, value.shape)) {
                flow.next = value.shape;
            }
            if (!reads(*both[i])) continue;
            const ValueId past = branch.inputs[argument].value;
            if (flow.updates[i] == Update::Keep) kvCaches_[&branch].push_back({past, KvCache::kKept, past, 0});
            const auto axis = axisOfGrowth(branch, both[i]->uses, past, present, context_);
            if (!axis || !mayAppend || reads(*both[1 - i]) ||
                std::ranges::count(branch.outputs, present, &Port::value) > 1)
                continue;
            flow.updates[i] = Update::Append;
            flow.next = value.shape;
            node.inputs.push_back(addBuffer(flow, *axis));
            const Value& buffer = graph_.values[node.inputs.back()];
            for (const Branch* each : both)
                each->graph->inputs.push_back({"", each->graph->addValue({buffer.type, buffer.shape})});
            kvCaches_[&branch].push_back({past, present, branch.inputs.back().value, *axis});
        }
    }

    /// Returns whether some axis is known to be at least as long afterwards, and is not simply the same.
    static bool grows(const Shape& before, const Shape& after) {
        const auto staysOrShrinks = [](const Dim& a, const Dim& b) { return a == b || !(b - a).isNonNegative(); };
        return !std::ranges::equal(before, after, staysOrShrinks);
    }

    Graph& graph_;
    const Uses uses_;
    PlanContext& context_;
    KvCaches& kvCaches_;
    std::map<const Graph*, Branch> branches_;
};

}  // namespace

std::vector<StateFlow> traceState(Graph& graph, std::span<const std::pair<ValueId, ValueId>> pairs,
                                  PlanContext& context, KvCaches& kvCaches) {
    StateTracer tracer(graph, context, kvCaches);
    std::vector<StateFlow> flows;
    for (const auto& [input, output] : pairs) {
        const bool isShared = std::ranges::count(pairs, output, &std::pair<ValueId, ValueId>::second) > 1;
        flows.push_back(tracer.trace(input, output, !isShared));
    }
    return flows;
}

}  // namespace minnow::impl
