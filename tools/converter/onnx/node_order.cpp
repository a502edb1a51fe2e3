// The topological sort that runs between parsing and lowering. ONNX requires each node to follow those that it reads,
// but graph editors leave them in any order.

#include <algorithm>
#include <queue>
#include <unordered_map>

#include "converter/onnx/proto.hpp"
#include "core/base/error.hpp"

namespace minnow::impl::onnx {
namespace {

using Nodes = std::vector<NodeProto>;
using NameList = std::vector<std::string_view>;
/// Lists for each node the indices of the nodes that it reads.
using Sources = std::vector<std::vector<int>>;

/// Throws an error that names a node on a cycle. It follows the edges between unsorted nodes until one repeats.
[[noreturn]] void refuseCycle(const Nodes& nodes, const Sources& sources, const std::vector<size_t>& waiting) {
    const auto waits = [&](int node) { return waiting[node] > 0; };
    std::vector<bool> isSeen(nodes.size());
    int node = 0;
    while (!waits(node)) ++node;
    for (; !isSeen[node]; node = *std::ranges::find_if(sources[node], waits)) isSeen[node] = true;
    const NodeProto& found = nodes[node];
    invalid("node \"{}\" ({}) is part of a cycle: it depends on its own output",
            found.name.empty() ? found.output[0] : found.name, found.opType);
}

/// Sorts by Kahn's algorithm, and always takes the earliest node that is ready.
void reorder(Nodes& nodes, const Sources& sources) {
    std::vector<std::vector<int>> readers(nodes.size());
    std::vector<size_t> waiting;
    std::priority_queue<int, std::vector<int>, std::greater<>> ready;
    for (int node = 0; node < std::ssize(nodes); ++node) {
        waiting.push_back(sources[node].size());
        for (const int source : sources[node]) readers[source].push_back(node);
        if (sources[node].empty()) ready.push(node);
    }
    Nodes sorted;
    while (!ready.empty()) {
        const int node = ready.top();
        ready.pop();
        sorted.push_back(std::move(nodes[node]));
        for (const int reader : readers[node]) {
            if (--waiting[reader] == 0) ready.push(reader);
        }
    }
    if (sorted.size() < nodes.size()) refuseCycle(nodes, sources, waiting);
    nodes = std::move(sorted);
}

NameList sortGraph(GraphProto& graph, bool isNested);

/// Sorts the nodes and their subgraphs, where the names in `given` are defined before any node. Returns the names that
/// the nodes and `outputs` capture from enclosing graphs.
NameList sortNodes(Nodes& nodes, const NameList& given, const NameList& outputs, bool isNested) {
    constexpr int kGiven = -1;
    std::unordered_map<std::string_view, int> producers{{"", kGiven}};
    for (const std::string_view name : given) producers.emplace(name, kGiven);
    for (int node = 0; node < std::ssize(nodes); ++node) {
        for (const std::string_view name : nodes[node].output) producers.emplace(name, node);
    }
    NameList outer;
    std::ranges::copy_if(outputs, std::back_inserter(outer), [&](auto name) { return !producers.contains(name); });
    Sources sources(nodes.size());
    for (int node = 0; node < std::ssize(nodes); ++node) {
        NameList read = nodes[node].input;
        for (AttributeProto& attribute : nodes[node].attribute) {
            if (attribute.g) std::ranges::copy(sortGraph(attribute.g.edit(), true), std::back_inserter(read));
        }
        for (const std::string_view name : read) {
            const auto found = producers.find(name);
            // A node of a subgraph may read a name of the enclosing graph and redefine it.
            if (found == producers.end() || (isNested && found->second == node)) {
                outer.push_back(name);
            } else if (found->second != kGiven) {
                sources[node].push_back(found->second);
            }
        }
    }
    reorder(nodes, sources);
    return outer;
}

NameList sortGraph(GraphProto& graph, bool isNested) {
    NameList given;
    NameList outputs;
    for (const auto& input : graph.input) given.push_back(input.name);
    for (const auto& tensor : graph.initializer) given.push_back(tensor.name);
    for (const auto& tensor : graph.sparseInitializer) given.push_back(tensor.values->name);
    for (const auto& output : graph.output) outputs.push_back(output.name);
    return sortNodes(graph.node, given, outputs, isNested);
}

}  // namespace

void sortNodes(ModelProto& model) {
    sortGraph(model.graph.edit(), false);
    for (FunctionProto& function : model.functions) sortNodes(function.node, function.input, {}, false);
}

}  // namespace minnow::impl::onnx
