#include "core/graph/op_list.hpp"

#include "core/graph/packing.hpp"
#include "core/ops/built.hpp"

namespace minnow::impl {

std::set<std::string> opListOf(const Graph& graph) {
    std::set<std::string> names;
    for (const Node& node : graph.nodes) {
        names.emplace(nameOf(node.op));
        if (const auto* elementwise = std::get_if<Elementwise>(&node.op))
            names.emplace(infoOf(elementwise->function).name);
        for (const auto& body : subgraphsOf(node.op)) names.merge(opListOf(*body));
    }
    for (const Value& value : graph.values) {
        const Packing* packing = value.constant ? value.constant->packing() : nullptr;
        if (packing && !packing->isFloat32()) names.emplace(kPackedWeights);
    }
    return names;
}

void expectBuilt(const Graph& graph) {
    std::set<std::string> lacking = opListOf(graph);
    std::erase_if(lacking, isBuilt);
    if (!lacking.empty()) unsupported("this build of Minnow has a list of ops, which lacks {}", joined(lacking));
}

bool isOpName(std::string_view name) {
    constexpr std::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
    return name.find_first_not_of(kLetters) == std::string_view::npos;
}

}  // namespace minnow::impl
