#include <cmath>

#include "core/passes/passes.hpp"

namespace minnow::impl {
namespace {

bool isScalarNear(const Value& value, double expected) {
    return value.constant && value.shape.empty() && std::abs(value.constant->real(0) - expected) < 1e-7;
}

/// The function that x * gate(x) is, or Mul.
Function gatedForm(const Graph& graph, const Node& gate) {
    if (computes(gate, Function::Sigmoid)) return Function::Silu;
    if (computes(gate, Function::HardSigmoid) && isScalarNear(graph.values[gate.inputs[1]], 1.0 / 6) &&
        isScalarNear(graph.values[gate.inputs[2]], 0.5)) {
        return Function::HardSwish;
    }
    return Function::Mul;
}

}  // namespace

void matchGatedActivations(Graph& graph) {
    const Uses uses(graph);
    for (Node& node : graph.nodes) {
        for (int side = 0; side < 2 && computes(node, Function::Mul); ++side) {
            const ValueId x = node.inputs[side];
            const ValueId gated = node.inputs[1 - side];
            if (uses.producer(gated) == kNoNode || !uses.isUsedOnce(gated)) continue;
            const Node& gate = graph.nodes[uses.producer(gated)];
            const Function function = gatedForm(graph, gate);
            if (function == Function::Mul || gate.inputs[0] != x) continue;
            node.op = Elementwise{function};
            node.inputs = {x};
            node.names.insert(node.names.begin(), gate.names.begin(), gate.names.end());
        }
    }
}

}  // namespace minnow::impl
