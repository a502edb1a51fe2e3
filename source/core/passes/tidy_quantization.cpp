#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/passes/matcher.hpp"
#include "core/passes/passes.hpp"

namespace minnow::impl {
namespace {

/// The scale, the zero point and the integer type of a Quantize or Dequantize.
using PerTensor = std::tuple<double, double, DataType>;

/// Returns nothing unless the node is a Quantize or Dequantize with one constant scale and a whole zero point.
std::optional<PerTensor> quantizationOf(const Graph& graph, const Node* node) {
    if (!node || !(computes(*node, Function::Quantize) || computes(*node, Function::Dequantize))) return std::nullopt;
    const Value& scale = graph.values[node->inputs[1]];
    const Value& zero = graph.values[node->inputs[2]];
    if (!scale.constant || !zero.constant || !scale.shape.empty() || !zero.shape.empty()) return std::nullopt;
    if (!std::isnormal(scale.constant->real(0)) || zero.constant->real(0) != std::rint(zero.constant->real(0)))
        return std::nullopt;
    const ValueId quants = computes(*node, Function::Quantize) ? node->outputs[0] : node->inputs[0];
    return PerTensor{scale.constant->real(0), zero.constant->real(0), graph.values[quants].type};
}

bool onlyMoves(const Node& node) {
    const auto* resize = std::get_if<Resize>(&node.op);
    return isA<Reshape, Transpose, Slice, Concat>(node.op) || (resize && resize->isNearest);
}

/// Counts the leading inputs whose elements a view, a Concat, a Pad, a Pool or a Resize passes on.
size_t movedInputs(const Node& node) { return isA<Concat>(node.op) ? node.inputs.size() : 1; }

/// Returns whether each element of the node's result is an element of a moved input, or zero.
bool keepsQuantization(const Graph& graph, const Node& node) {
    const auto* pool = std::get_if<Pool>(&node.op);
    const Constant fill = isA<Pad>(node.op) ? graph.values[node.inputs[2]].constant : nullptr;
    return onlyMoves(node) || (pool && pool->kind == Pool::Kind::Max) || (fill && fill->real(0) == 0);
}

/// Returns whether every element of `value` came out of a Dequantize with these parameters.
bool isQuantizedAlready(const Graph& graph, const pattern::Match& match, ValueId value, const PerTensor& params) {
    std::set<ValueId> seen;
    for (std::vector open{value}; !open.empty();) {
        const Node* node = match.producer(open.back());
        open.pop_back();
        if (!node || !keepsQuantization(graph, *node)) {
            if (quantizationOf(graph, node) != params) return false;
            continue;
        }
        for (const ValueId input : std::span(node->inputs).first(movedInputs(*node))) {
            if (seen.insert(input).second) open.push_back(input);
        }
    }
    return true;
}

/// Removes each round trip that changes nothing, and each Quantize or Dequantize that repeats another.
bool dropRepeats(Graph& graph) {
    using namespace pattern;
    const Pattern x = any();
    const Pattern quantized = call(Function::Quantize, {x}).shared();
    const Pattern roundTrip = call(Function::Dequantize, {quantized});
    const Pattern root = either({roundTrip, call(Function::Quantize, {}), call(Function::Dequantize, {})});
    std::map<std::tuple<ValueId, PerTensor, DataType>, ValueId> seen;
    return rewrite(graph, root, [&](Match& m) {
        const std::optional<PerTensor> params = quantizationOf(graph, &m.node(root));
        if (!params) return;
        if (m.has(roundTrip) && quantizationOf(graph, &m.node(quantized)) == params &&
            isQuantizedAlready(graph, m, m[x], *params))
            return m.forward(m[x]);
        const auto [first, isNew] = seen.try_emplace({m.node(root).inputs[0], *params, m.value(root).type}, m[root]);
        if (!isNew) m.forward(first->second);
    });
}

/// Turns each round trip through int8 into one through uint8, whose zero point is 128 higher.
bool makeUnsigned(Graph& graph) {
    using namespace pattern;
    const Uses uses(graph);
    const Pattern quantized = call(Function::Quantize, {});
    const auto isDequantize = [&](NodeId id) { return quantizationOf(graph, &graph.nodes[id]).has_value(); };
    const auto raiseZeroPoint = [&](NodeId id) {
        const double zero = graph.values[graph.nodes[id].inputs[2]].constant->real(0) + 128;
        graph.nodes[id].inputs[2] =
            graph.addConstant(std::make_shared<const Tensor>(Tensor::ofReals(DataType::Float32, {}, {zero})));
    };
    std::vector<ValueId> changed;
    rewrite(graph, quantized, [&](Match& m) {
        const ValueId quants = m[quantized];
        if (!quantizationOf(graph, &m.node(quantized)) || m.value(quantized).type != DataType::Int8 ||
            uses.isOutput(quants) || !std::ranges::all_of(uses.consumers(quants), isDequantize))
            return;
        std::get<Elementwise>(graph.nodes[uses.producer(quants)].op).castTo = graph.values[quants].type =
            DataType::UInt8;
        raiseZeroPoint(uses.producer(quants));
        std::ranges::for_each(uses.consumers(quants), raiseZeroPoint);
        changed.push_back(quants);
    });
    graph.dropNames(changed);
    return !changed.empty();
}

/// Swaps each Quantize or Dequantize with the view or Concat before it, so that it ends up in the kernel that computes
/// its input. This moves nodes and redirects the view's ShapeOf readers, so it rebuilds the list of nodes.
bool hoist(Graph& graph) {
    const Uses uses(graph);
    const auto soleReader = [&](ValueId value) -> const Node* {
        std::vector<NodeId> readers = uses.consumers(value);
        std::erase_if(readers, [&](NodeId id) { return isA<ShapeOf>(graph.nodes[id].op); });
        return readers.size() == 1 && !uses.isOutput(value) ? &graph.nodes[readers[0]] : nullptr;
    };
    std::vector<Node> nodes;
    std::map<ValueId, ValueId> replaced;
    for (Node node : graph.nodes) {
        if (!node.inputs.empty() && replaced.contains(node.inputs[0])) {
            if (!isA<ShapeOf>(node.op)) continue;
            node.inputs[0] = replaced[node.inputs[0]];
        }
        const Node* reader = onlyMoves(node) ? soleReader(node.outputs[0]) : nullptr;
        if (quantizationOf(graph, reader) &&
            (!isA<Slice>(node.op) || computes(*reader, Function::Dequantize) || soleReader(node.inputs[0]))) {
            for (ValueId& part : std::span(node.inputs).first(movedInputs(node))) {
                const ValueId converted = graph.addValue({graph.resultOf(*reader).type, graph.values[part].shape});
                nodes.push_back({reader->names,
                                 reader->op,
                                 {std::exchange(part, converted), reader->inputs[1], reader->inputs[2]},
                                 {converted}});
            }
            replaced.emplace(std::exchange(node.outputs[0], reader->outputs[0]), reader->outputs[0]);
        }
        nodes.push_back(std::move(node));
    }
    graph.nodes = std::move(nodes);
    return !replaced.empty();
}

}  // namespace

void tidyQuantization(Graph& graph) {
    // Each hoist takes a pass over the graph, and moves a node past one view.
    int hoistsLeft = 256;
    while (dropRepeats(graph) || makeUnsigned(graph) || (hoistsLeft-- > 0 && hoist(graph))) removeDeadNodes(graph);
}

}  // namespace minnow::impl
