#include "core/passes/concat_in_fp16.hpp"

#include <algorithm>

#include "core/passes/matcher.hpp"
#include "core/passes/passes.hpp"

namespace minnow::impl {

void concatInFp16(Graph& graph, const StatePairs& states) {
    using namespace pattern;
    const Uses uses(graph);
    std::multimap<ValueId, Port*> roundedTo;
    for (Port& output : graph.outputs) {
        const NodeId id = uses.producer(output.value);
        if (id != kNoNode && computes(graph.nodes[id], Function::Cast) &&
            graph.values[output.value].type == DataType::Float16)
            roundedTo.emplace(graph.nodes[id].inputs[0], &output);
    }
    const Pattern past({.accepts = [](const Value& value) { return value.type == DataType::Float16; }});
    const Pattern joined = op<Concat>({call(Function::Cast, {past}).shared()});
    std::map<std::string, ValueId> presents;
    const auto narrow = [&](Match& m) {
        if (roundedTo.count(m[joined]) != 1 || m.value(joined).type != DataType::Float32) return;
        const std::string output = roundedTo.find(m[joined])->second->name;
        const Op concat = m.node(joined).op;
        std::vector<ValueId> parts = m.node(joined).inputs;
        const auto isFp16 = [&](ValueId part) { return graph.values[part].type == DataType::Float16; };
        for (ValueId& part : parts) {
            const Node* node = m.producer(part);
            if (node && computes(*node, Function::Cast) && isFp16(node->inputs[0])) part = node->inputs[0];
        }
        if (std::ranges::count(states, output, &StatePairs::value_type::second) == 0 &&
            !std::ranges::all_of(parts, isFp16))
            return;
        m.replace([&](GraphBuilder& builder) {
            composite::Vars halves = composite::varsOf(builder, parts);
            for (composite::Var& part : halves) part = cast(part, DataType::Float16);
            const composite::Var present = add(concat, halves);
            presents[output] = present.id();
            return cast(present, DataType::Float32);
        });
    };
    if (roundedTo.empty() || !rewrite(graph, joined, narrow)) return;
    for (Port& output : graph.outputs) {
        if (presents.contains(output.name)) output.value = presents[output.name];
    }
    removeDeadNodes(graph);
}

}  // namespace minnow::impl
