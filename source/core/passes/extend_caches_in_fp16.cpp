#include "core/passes/extend_caches_in_fp16.hpp"

#include <algorithm>
#include <ranges>

#include "core/passes/matcher.hpp"
#include "core/passes/passes.hpp"

namespace minnow::impl {

namespace {

bool movesElements(const Node& node) {
    const auto* scatter = std::get_if<Scatter>(&node.op);
    return isA<Concat, Pad, Reshape>(node.op) || (scatter && scatter->combine == Function::Identity);
}

}  // namespace

void extendCachesInFp16(Graph& graph, const StatePairs& states) {
    using namespace pattern;
    const Uses uses(graph);
    std::multimap<ValueId, Port*> roundedTo;
    for (Port& output : graph.outputs) {
        const NodeId id = uses.producer(output.value);
        if (id != kNoNode && computes(graph.nodes[id], Function::Cast) &&
            graph.values[output.value].type == DataType::Float16)
            roundedTo.emplace(graph.nodes[id].inputs[0], &output);
    }
    const Pattern joined = either({op<Concat>({}), op<Scatter>({})});
    std::map<std::string, ValueId> presents;
    const auto narrow = [&](Match& m) {
        if (roundedTo.count(m[joined]) != 1 || m.value(joined).type != DataType::Float32) return;
        const std::string output = roundedTo.find(m[joined])->second->name;
        const auto isFloat32 = [&](ValueId id) { return graph.values[id].type == DataType::Float32; };
        // These nodes lead from the present back to the past, and read fp16 wherever their inputs were widened from it.
        std::vector<Node> path;
        bool rounds = false;
        for (const Node* node = &m.node(joined); node && movesElements(*node);
             node = m.producer(path.back().inputs[0])) {
            for (ValueId& input : path.emplace_back(*node).inputs) {
                const Node* cast = m.producer(input);
                if (cast && computes(*cast, Function::Cast) && isFloat32(input) &&
                    graph.values[cast->inputs[0]].type == DataType::Float16)
                    input = cast->inputs[0];
            }
            rounds = rounds || std::any_of(path.back().inputs.begin() + 1, path.back().inputs.end(), isFloat32);
            if (!isFloat32(path.back().inputs[0])) break;
        }
        if (path.empty() || isFloat32(path.back().inputs[0])) return;
        if (rounds && std::ranges::count(states, output, &StatePairs::value_type::second) == 0) return;
        std::map<ValueId, ValueId> twins;
        m.replace([&](GraphBuilder& builder) {
            composite::Var cache(builder, path.back().inputs[0]);
            for (const Node& node : std::views::reverse(path)) {
                composite::Vars inputs = composite::varsOf(builder, node.inputs);
                inputs[0] = cache;
                for (composite::Var& input : inputs) {
                    if (input.type() == DataType::Float32) input = cast(input, DataType::Float16);
                }
                cache = add(node.op, inputs);
                twins[cache.id()] = node.outputs[0];
            }
            presents[output] = cache.id();
            return cast(cache, DataType::Float32);
        });
        // A size that only a run tells keeps its symbol, in which the shapes of the readers are written.
        for (const auto& [narrowed, wide] : twins) graph.values[narrowed].shape = graph.values[wide].shape;
    };
    if (roundedTo.empty() || !rewrite(graph, joined, narrow)) return;
    for (Port& output : graph.outputs) {
        if (presents.contains(output.name)) output.value = presents[output.name];
    }
    removeDeadNodes(graph);
}

}  // namespace minnow::impl
