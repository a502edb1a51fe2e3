#include "core/graph/op_list.hpp"

#include "core/ops/op_selection.hpp"
#include "core/tensor/quantized_weights.hpp"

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
        const QuantizedWeights* quantized = value.constant ? value.constant->quantized() : nullptr;
        if (quantized && !quantized->isFloat32()) names.emplace(kQuantizedWeights);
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
