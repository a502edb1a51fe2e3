#include "core/graph/graph.hpp"

#include <algorithm>

namespace minnow::impl {

ValueId Graph::addConstant(Constant tensor) {
    Operand operand = toOperand(*tensor, tensor->count() <= kMaxShapeElements);
    values.push_back({std::move(operand), std::move(tensor)});
    return static_cast<ValueId>(values.size() - 1);
}

std::span<const Port> Graph::requiredInputs() const {
    return {inputs.begin(),
            std::ranges::find_if(inputs, [&](const Port& port) { return defaults.contains(port.name); })};
}

std::span<const Port> Graph::visibleOutputs() const {
    const auto isState = [&](const Port& port) {
        return std::ranges::find(states, port.name, &StatePairs::value_type::second) != states.end();
    };
    return {outputs.begin(), std::ranges::find_if(outputs, isState)};
}

void Graph::dropNames(std::vector<ValueId> ids) {
    std::ranges::sort(ids);
    std::erase_if(tensors, [&](const Port& tensor) { return std::ranges::binary_search(ids, tensor.value); });
}

ValueId Graph::addValue(TensorType type) {
    values.push_back({{std::move(type)}});
    return static_cast<ValueId>(values.size() - 1);
}

std::vector<const Operand*> Graph::operandsOf(const std::vector<ValueId>& ids) const {
    std::vector<const Operand*> operands;
    for (const ValueId id : ids) operands.push_back(&values[id]);
    return operands;
}

Uses::Uses(const Graph& graph)
    : producers_(graph.values.size(), kNoNode), consumers_(graph.values.size()), outputs_(graph.values.size()) {
    for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
        for (const ValueId input : graph.nodes[id].inputs) consumers_[input].push_back(id);
        for (const ValueId output : graph.nodes[id].outputs) producers_[output] = id;
    }
    for (const Port& output : graph.outputs) outputs_[output.value] = true;
}

std::string describe(const Node& node) {
    std::string_view kind = nameOf(node.op);
    if (const auto* elementwise = std::get_if<Elementwise>(&node.op)) kind = infoOf(elementwise->function).name;
    if (const auto* custom = std::get_if<Custom>(&node.op)) kind = custom->name;
    return formatted("node \"{}\" ({})", node.names[0], kind);
}

std::vector<TensorType> inferTypes(const Node& node, Operands inputs) {
    try {
        return inferTypes(node.op, inputs, controlFlowTypes);
    } catch (const Error& error) {
        fail(error.fault(), "{}: {} (input {})", describe(node), error.what(),
             joined(inputs, ", ", [](const Operand* input) { return toText(input->shape); }));
    }
}

bool computes(const Node& node, Function function) {
    const auto* elementwise = std::get_if<Elementwise>(&node.op);
    return elementwise && elementwise->function == function;
}

}  // namespace minnow::impl
