#pragma once

#include <algorithm>

#include "core/schedule/backend.hpp"

namespace minnow::impl {

/// A row of a backend's constant table: the kernel family for one op and type. `Create` is the backend's own.
template <class Create>
struct Creator {
    std::string_view op;
    std::optional<DataType> type;  ///< Of the result and all inputs, or none for any mixture.
    Create* create;
    /// What the family cannot do within its op and type. May be null.
    Refusal (*declines)(const Graph& graph, const Node& node) = nullptr;
};

/// A row is null where the build leaves its op out.
template <class Create>
using Creators = std::span<const Creator<Create>* const>;

/// A view that has to be copied is copied by the Elementwise family.
template <class Create>
const Creator<Create>* findCreator(Creators<Create> table, const Op& op, DataType type) {
    const std::string_view name = isStridedView(op) ? Elementwise::kName : nameOf(op);
    const auto found = std::ranges::find_if(
        table, [&](const auto* row) { return row && row->op == name && row->type.value_or(type) == type; });
    return found == table.end() ? nullptr : *found;
}

/// Why no row of the table takes the node, if none does.
template <class Create>
Refusal noCreator(Creators<Create> table, const Graph& graph, const Node& node) {
    const DataType type = graph.resultOf(node).type;
    const Creator<Create>* creator = findCreator(table, node.op, type);
    if (!creator) return formatted("no {} kernel for {}", nameOf(node.op), nameOf(type));
    for (size_t i = 0; creator->type && i < node.inputs.size(); ++i) {
        const DataType input = graph.values[node.inputs[i]].type;
        if (input != type && !isShapeInput(node.op, i)) {
            return formatted("no {} kernel from {} to {}", nameOf(node.op), nameOf(input), nameOf(type));
        }
    }
    return creator->declines ? creator->declines(graph, node) : std::nullopt;
}

/// Declines a node if `lacks` the type of its result or of an input.
template <class Lacks>
Refusal declineTypes(const Graph& graph, const Node& node, Lacks lacks) {
    std::vector<ValueId> touched = node.inputs;
    touched.push_back(node.outputs[0]);
    for (const ValueId id : touched) {
        const DataType type = graph.values[id].type;
        if (lacks(type)) return formatted("no {} kernel for {}", nameOf(node.op), nameOf(type));
    }
    return std::nullopt;
}

}  // namespace minnow::impl
