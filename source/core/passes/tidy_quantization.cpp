#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "core/passes/passes.hpp"

namespace minnow::impl {
namespace {

/// The fixed scale and zero point that a node has for a whole tensor.
struct Steps {
    double scale;
    double zero;
    DataType type;

    auto operator<=>(const Steps&) const = default;
};

bool onlyMoves(const Node& node) { return isA<Reshape, Transpose, Slice, Concat>(node.op); }

/// The inputs whose elements such a node moves.
size_t movedInputs(const Node& node) { return isA<Concat>(node.op) ? node.inputs.size() : 1; }

/// Each rule rewrites a graph that it is made for, and returns whether it changed anything.
class Rules {
public:
    explicit Rules(Graph& graph) : graph_(graph), uses_(graph) {}

    /// Takes out each round trip that changes nothing, and each node that repeats another.
    bool dropRepeats() {
        std::vector<ValueId> standsFor(graph_.values.size());
        std::iota(standsFor.begin(), standsFor.end(), 0);
        std::map<std::tuple<ValueId, Steps, DataType>, ValueId> seen;
        bool changes = false;
        for (Node& node : graph_.nodes) {
            for (ValueId& input : node.inputs) changes |= std::exchange(input, standsFor[input]) != standsFor[input];
            const std::optional<Steps> steps = stepsOf(&node);
            if (!steps) continue;
            const ValueId result = node.outputs[0];
            const Node* quantize = pairedWith(node);
            standsFor[result] =
                quantize && liesOn(quantize->inputs[0], *steps)
                    ? quantize->inputs[0]
                    : seen.try_emplace({node.inputs[0], *steps, graph_.values[result].type}, result).first->second;
        }
        return changes;
    }

    /// Swaps each with the view or Concat before it, so that it ends in the kernel that computes its input.
    bool hoist() {
        std::vector<Node> nodes;
        std::map<ValueId, ValueId> replaced;
        for (Node node : graph_.nodes) {
            if (!node.inputs.empty() && replaced.contains(node.inputs[0])) {
                if (!isA<ShapeOf>(node.op)) continue;
                node.inputs[0] = replaced[node.inputs[0]];
            }
            const Node* reader = onlyMoves(node) ? soleReader(node.outputs[0]) : nullptr;
            if (stepsOf(reader) &&
                (!isA<Slice>(node.op) || computes(*reader, Function::Dequantize) || soleReader(node.inputs[0]))) {
                for (ValueId& part : std::span(node.inputs).first(movedInputs(node))) {
                    const ValueId converted =
                        graph_.addValue({graph_.resultOf(*reader).type, graph_.values[part].shape});
                    nodes.push_back({reader->names,
                                     reader->op,
                                     {std::exchange(part, converted), reader->inputs[1], reader->inputs[2]},
                                     {converted}});
                }
                replaced.emplace(std::exchange(node.outputs[0], reader->outputs[0]), reader->outputs[0]);
            }
            nodes.push_back(std::move(node));
        }
        graph_.nodes = std::move(nodes);
        return !replaced.empty();
    }

    /// A round trip through int8 is one through uint8, with the zero point 128 higher.
    bool makeUnsigned() {
        std::vector<ValueId> changed;
        for (Node& node : graph_.nodes) {
            const std::optional<Steps> steps = stepsOf(&node);
            const ValueId codes = node.outputs[0];
            const auto isDequantize = [&](NodeId id) { return stepsOf(&graph_.nodes[id]).has_value(); };
            if (!steps || graph_.values[codes].type != DataType::Int8 || uses_.isOutput(codes) ||
                !std::ranges::all_of(uses_.consumers(codes), isDequantize))
                continue;
            std::get<Elementwise>(node.op).castTo = graph_.values[codes].type = DataType::UInt8;
            changed.push_back(codes);
            raiseZero(node);
            for (const NodeId id : uses_.consumers(codes)) raiseZero(graph_.nodes[id]);
        }
        graph_.dropNames(changed);
        return !changed.empty();
    }

private:
    const Node* producerOf(ValueId value) const {
        return uses_.producer(value) == kNoNode ? nullptr : &graph_.nodes[uses_.producer(value)];
    }

    /// Of its elements.
    const Node* soleReader(ValueId value) const {
        std::vector<NodeId> readers = uses_.consumers(value);
        std::erase_if(readers, [&](NodeId id) { return isA<ShapeOf>(graph_.nodes[id].op); });
        return readers.size() == 1 && !uses_.isOutput(value) ? &graph_.nodes[readers[0]] : nullptr;
    }

    std::optional<Steps> stepsOf(const Node* node) const {
        if (!node || !(computes(*node, Function::Quantize) || computes(*node, Function::Dequantize)))
            return std::nullopt;
        const Value& scale = graph_.values[node->inputs[1]];
        const Value& zero = graph_.values[node->inputs[2]];
        if (!scale.constant || !zero.constant || !scale.shape.empty() || !zero.shape.empty()) return std::nullopt;
        const ValueId codes = computes(*node, Function::Quantize) ? node->outputs[0] : node->inputs[0];
        const Steps steps{scale.constant->real(0), zero.constant->real(0), graph_.values[codes].type};
        return std::isnormal(steps.scale) && steps.zero == std::rint(steps.zero) ? std::optional(steps) : std::nullopt;
    }

    /// The Quantize that a Dequantize undoes.
    const Node* pairedWith(const Node& node) const {
        const Node* before = computes(node, Function::Dequantize) ? producerOf(node.inputs[0]) : nullptr;
        return before && stepsOf(before) == stepsOf(&node) ? before : nullptr;
    }

    /// Whether each of these floats is a whole number of steps already.
    bool liesOn(ValueId value, const Steps& steps) const {
        std::set<ValueId> seen;
        for (std::vector open{value}; !open.empty();) {
            const Node* node = producerOf(open.back());
            open.pop_back();
            if (!node || !keepsSteps(*node)) {
                if (stepsOf(node) != steps) return false;
                continue;
            }
            for (const ValueId input : std::span(node->inputs).first(movedInputs(*node))) {
                if (seen.insert(input).second) open.push_back(input);
            }
        }
        return true;
    }

    /// Whether each element of its result is one of those that it moves, or zero.
    bool keepsSteps(const Node& node) const {
        const auto* pool = std::get_if<Pool>(&node.op);
        const Constant fill = isA<Pad>(node.op) ? graph_.values[node.inputs[2]].constant : nullptr;
        return onlyMoves(node) || (pool && pool->kind == Pool::Kind::Max) || (fill && fill->real(0) == 0);
    }

    void raiseZero(Node& node) {
        const double zero = graph_.values[node.inputs[2]].constant->real(0) + 128;
        node.inputs[2] =
            graph_.addConstant(std::make_shared<const Tensor>(Tensor::ofReals(DataType::Float32, {}, {zero})));
    }

    Graph& graph_;
    Uses uses_;
};

}  // namespace

void tidyQuantization(Graph& graph) {
    // Each takes a pass over the graph, and moves a node past one view.
    int hoistsLeft = 256;
    while (Rules(graph).dropRepeats() || Rules(graph).makeUnsigned() || (hoistsLeft-- > 0 && Rules(graph).hoist()))
        removeDeadNodes(graph);
}

}  // namespace minnow::impl
