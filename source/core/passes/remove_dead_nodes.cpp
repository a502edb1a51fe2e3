#include <algorithm>

#include "core/passes/passes.hpp"

namespace minnow::impl {

void removeDeadNodes(Graph& graph) {
    std::vector<bool> needed(graph.values.size());
    const auto isDead = [&](const Node& node) {
        return std::ranges::none_of(node.outputs, [&](ValueId output) { return needed[output]; });
    };
    for (const Port& output : graph.outputs) needed[output.value] = true;
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
        if (isDead(*node)) continue;
        for (const ValueId input : node->inputs) needed[input] = true;
    }
    std::erase_if(graph.nodes, isDead);
    std::erase_if(graph.tensors,
                  [&](const Port& port) { return !needed[port.value] || graph.values[port.value].constant; });
    for (size_t id = 0; id < graph.values.size(); ++id) {
        if (!needed[id]) graph.values[id].constant.reset();
    }
}

}  // namespace minnow::impl
