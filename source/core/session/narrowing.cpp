#include "core/session/narrowing.hpp"
#include <algorithm>
#include <ranges>

namespace minnow::impl {

namespace {

bool isDelicate(const Graph& graph, const Node& node) {
    if (computes(node, Function::Mul)) return node.inputs[0] == node.inputs[1];
    if (isA<Bucketize>(node.op) || (computes(node, Function::Cast) && !isFloat(graph.resultOf(node).type))) return true;
    using enum Function;
    return std::ranges::any_of(std::array{Pow, Exp, Floor, Ceil, Round, Mod, Fmod, Sin, Cos},
                               [&](Function function) { return computes(node, function); });
}

bool widensHalves(const Graph& graph, const Node& node) {
    return computes(node, Function::Cast) && graph.values[node.inputs[0]].type == DataType::Float16;
}

}  // namespace

std::vector<bool> narrowableValues(const Graph& graph) {
    std::vector<bool> narrow(graph.values.size());
    for (const Port& input : graph.inputs) narrow[input.value] = graph.values[input.value].type == DataType::Float32;
    for (const Node& node : graph.nodes) {
        const auto isActivation = [&](ValueId input) { return narrow[input]; };
        // A mask that is joined to activations would be stored as they are.
        const bool inherits = isA<Concat>(node.op) ? std::ranges::all_of(node.inputs, isActivation)
                                                   : std::ranges::any_of(node.inputs, isActivation);
        for (const ValueId output : node.outputs) {
            narrow[output] = graph.values[output].type == DataType::Float32 && !isA<Reduce, Cumulate>(node.op) &&
                             (inherits || isA<Conv, MatMul>(node.op) || widensHalves(graph, node));
        }
    }

    std::vector<bool> wide(graph.values.size());
    for (const Node& node : std::views::reverse(graph.nodes)) {
        const ValueId result = node.outputs[0];
        wide[result] = wide[result] || isDelicate(graph, node);
        if (!wide[result] || isA<Conv, MatMul, Pool, Reduce, ShapeOf>(node.op)) continue;
        for (const ValueId input : node.inputs) wide[input] = true;
    }
    for (size_t id = 0; id < narrow.size(); ++id) narrow[id] = narrow[id] && !wide[id];
    return narrow;
}

}  // namespace minnow::impl
