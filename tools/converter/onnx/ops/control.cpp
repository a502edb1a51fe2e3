#include "converter/onnx/ops/ops.hpp"
#include "converter/onnx/scope.hpp"

namespace minnow::impl::onnx {
namespace {

Items ifOp(SourceNode& n) {
    const auto armOf = [](const GraphProto* graph) { return [graph](Scope& scope) { return scope.lower(*graph); }; };
    const Scope::Fork arms{n[0], &n.graph("then_branch"), &n.graph("else_branch")};
    try {
        return n.scope().branch(arms.condition, armOf(arms.yes), armOf(arms.no));
    } catch (const RanksDiffer&) {
        throw Scope::Fork(arms);
    }
}

Vars inputsOf(const Subgraph& graph, size_t count) {
    Vars inputs;
    for (size_t i = 1; i <= count; ++i) inputs.push_back(graph.input(i));
    return inputs;
}

Vars scan(SourceNode& n, const Scope& scope, const Vars& inputs) {
    const int64_t count = n.integer("num_scan_inputs");
    const int64_t states = std::ssize(inputs) - count;
    if (count < 1 || states < 0) invalid("it cannot scan {} of {} inputs", count, inputs.size());
    const auto entry = [&](std::string_view name, int64_t index) {
        const Sizes list = n.integers(name, Sizes(index + 1, 0));
        if (index >= std::ssize(list)) invalid("the {} are too few", name);
        return list[index];
    };
    const auto inOrder = [&](Var x, std::string_view name, int64_t index) {
        const int64_t direction = entry(name, index);
        if (direction != 0 && direction != 1) invalid("the {} must be 0 or 1", name);
        return direction == 1 ? flip(x, 0) : x;
    };
    Vars scanned;
    for (int64_t i = 0; i < count; ++i) {
        scanned.push_back(inOrder(moveAxis(inputs[states + i], entry("scan_input_axes", i), 0),
                                  n.opset() < 9 ? "directions" : "scan_input_directions", i));
    }
    Vars results = repeat(scanned[0].size(0), {inputs.begin(), inputs.begin() + states}, scanned, [&](Subgraph& graph) {
        return Scope(scope, graph).lower(n.graph("body"), inputsOf(graph, inputs.size())).tensors();
    });
    for (int64_t i = 0; states + i < std::ssize(results); ++i) {
        results[states + i] =
            moveAxis(inOrder(results[states + i], "scan_output_directions", i), 0, entry("scan_output_axes", i));
    }
    return results;
}

/// In opset 8, every input has a batch axis first.
Items scanOp(SourceNode& n) {
    if (n.opset() >= 9) return scan(n, n.scope(), n.inputs());
    if (n.optional(0)) unsupported("sequence_lens is not supported");
    Vars inputs{n[1]};
    for (int i = 2; i < n.inputCount(); ++i) inputs.push_back(n[i]);
    return repeat(n[1].size(0), {}, inputs,
                  [&](Subgraph& graph) { return scan(n, Scope(n.scope(), graph), inputsOf(graph, inputs.size())); });
}

constexpr Lowering kControlOps[] = {
    {"If", ifOp},
    {"Scan", scanOp},
};

}  // namespace

Lowerings controlOps() { return kControlOps; }

}  // namespace minnow::impl::onnx
