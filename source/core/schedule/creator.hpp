// The op registry of a backend: a constant table that maps an op and a type to the function that creates its kernel.
// Constant tables need no start-up order, and survive static linking.

#pragma once

#include <algorithm>

#include "core/schedule/backend.hpp"

namespace minnow::impl {

/// A row of a backend's table, which has the kernel family for one op and type. `Create` is the backend's own function
/// type.
template <class Create>
struct Creator {
    std::string_view op;
    /// The result and all inputs must have this type. Without one, the row takes any mixture.
    std::optional<DataType> type;
    Create* create;
    /// Declines the cases of its op and type that the family cannot do. It may be null.
    Refusal (*declines)(const Graph& graph, const Node& node) = nullptr;
};

/// A backend's table. A row is null if the build leaves its op out.
template <class Create>
using Creators = std::span<const Creator<Create>* const>;

/// Returns the row for an op and type, or null. A view that has to be copied goes to the Elementwise family.
template <class Create>
const Creator<Create>* findCreator(Creators<Create> table, const Op& op, DataType type) {
    const std::string_view name = isStridedView(op) ? Elementwise::kName : nameOf(op);
    const auto found = std::ranges::find_if(
        table, [&](const auto* row) { return row && row->op == name && row->type.value_or(type) == type; });
    return found == table.end() ? nullptr : *found;
}

/// Returns why no row of the table takes the node, or nothing if one does.
template <class Create>
Refusal noCreator(Creators<Create> table, const Graph& graph, const Node& node) {
    const DataType type = graph.resultOf(node).type;
    const Creator<Create>* creator = findCreator(table, node.op, type);
    if (!creator) return formatted("no {} kernel for {}", nameOf(node.op), nameOf(type));
    for (size_t i = 0; creator->type && i < node.inputs.size(); ++i) {
        const DataType input = graph.values[node.inputs[i]].type;
        if (input != type && !isShapeInput(node.op, i))
            return formatted("no {} kernel from {} to {}", nameOf(node.op), nameOf(input), nameOf(type));
    }
    return creator->declines ? creator->declines(graph, node) : std::nullopt;
}

/// Declines a node if `lacks` returns true for the type of its result or of an input.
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
