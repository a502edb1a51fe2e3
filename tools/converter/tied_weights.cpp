#include "converter/tied_weights.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>
#include <utility>

#include "core/tensor/quantized_weights.hpp"

namespace minnow::impl::converter {
namespace {

using Folds = decltype(Graph::folds);

/// Counts the bytes that some constants take in a file, which stores equal bytes once.
size_t bytesInFile(const std::set<Constant>& constants) {
    std::unordered_set<std::string_view> seen;
    size_t bytes = 0;
    for (const Constant& constant : constants) {
        const Tensor& array = constant->quantized() ? *constant->quantized()->quants : *constant;
        if (seen.emplace(array.data<char>(), array.bytes()).second) bytes += constant->storedBytes();
    }
    return bytes;
}

/// The constants of a graph that come from one weight, and all of the source's constants behind them.
struct Family {
    std::set<Constant> forms;
    std::set<Constant> sources;
};

void findFamilies(const Graph& graph, const Folds& folds, std::map<Constant, Family>& families) {
    for (const Value& value : graph.values) {
        if (!value.constant) continue;
        std::set<Constant> seen;
        std::vector<Constant> sources;
        for (std::vector open{value.constant}; !open.empty();) {
            const Constant next = std::move(open.back());
            open.pop_back();
            if (!seen.insert(next).second) continue;
            if (!folds.contains(next)) sources.push_back(next);
            if (folds.contains(next)) std::ranges::copy(folds.at(next).second, std::back_inserter(open));
        }
        Family& family = families[std::ranges::max(sources, {}, &Tensor::storedBytes)];
        family.forms.insert(value.constant);
        family.sources.insert(sources.begin(), sources.end());
    }
    for (const Node& node : graph.nodes) {
        for (const auto& body : subgraphsOf(node.op)) findFamilies(*body, folds, families);
    }
}

/// Replaces each chosen constant with the nodes that made it, in the graph and in its subgraphs.
Graph unfolded(Graph graph, const Folds& folds, const std::set<Constant>& chosen) {
    const auto unfoldIn = [&](std::shared_ptr<const Graph>& body) {
        body = std::make_shared<const Graph>(unfolded(*body, folds, chosen));
    };
    for (Node& node : graph.nodes) {
        if (auto* branches = std::get_if<If>(&node.op)) {
            unfoldIn(branches->thenBranch);
            unfoldIn(branches->elseBranch);
        }
        if (auto* loop = std::get_if<Loop>(&node.op)) unfoldIn(loop->body);
    }
    std::vector<Node> nodes;
    std::map<Constant, ValueId> made;
    // Each entry is a value to compute. Its node is added once the nodes of all its inputs are.
    std::vector<ValueId> open;
    for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
        if (chosen.contains(graph.values[id].constant)) open.push_back(id);
    }
    while (!open.empty()) {
        const ValueId id = open.back();
        const Constant constant = graph.values[id].constant;
        if (const auto fold = folds.find(constant); fold != folds.end()) {
            const auto& [node, sources] = fold->second;
            if (const auto next =
                    std::ranges::find_if(sources, [&](const Constant& source) { return !made.contains(source); });
                next != sources.end()) {
                open.push_back(graph.addConstant(*next));
                continue;
            }
            nodes.push_back({node.names, node.op, {}, {id}});
            for (const Constant& source : sources) nodes.back().inputs.push_back(made[source]);
            graph.values[id].constant.reset();
        }
        made.try_emplace(constant, id);
        open.pop_back();
    }
    graph.nodes.insert(graph.nodes.begin(), nodes.begin(), nodes.end());
    return graph;
}

}  // namespace

Graph withTiedWeightsUnfolded(Graph graph) {
    constexpr size_t kWorthALoadTimeFold = 16 << 10;
    const Folds folds = std::exchange(graph.folds, {});
    std::map<Constant, Family> families;
    findFamilies(graph, folds, families);
    std::set<Constant> chosen;
    for (const auto& [weight, family] : families) {
        if (family.forms.size() > 1 && bytesInFile(family.forms) > bytesInFile(family.sources) + kWorthALoadTimeFold)
            chosen.insert(family.forms.begin(), family.forms.end());
    }
    return chosen.empty() ? std::move(graph) : unfolded(std::move(graph), folds, chosen);
}

}  // namespace minnow::impl::converter
