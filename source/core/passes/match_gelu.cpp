#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/passes/passes.hpp"

namespace minnow::impl {
namespace {

/// Reads a graph upwards from one node, through values that nothing else uses.
class Matcher {
public:
    Matcher(const Graph& graph, const Uses& uses) : graph_(graph), uses_(uses) {}

    /// The x of which `product` is x * 0.5 * (1 + erf(x / sqrt 2)), in any order.
    std::optional<ValueId> argumentOfGelu(const Node& product) {
        std::vector<ValueId> factors = product.inputs;
        for (size_t i = 0; i < 2 && factors.size() == 2; ++i) {
            if (take(factors[i], Function::Mul))
                factors = {factors[1 - i], taken_.back()->inputs[0], taken_.back()->inputs[1]};
        }
        if (factors.size() != 3 || std::erase_if(factors, [&](ValueId id) { return isNear(id, 0.5); }) != 1)
            return std::nullopt;
        for (size_t i = 0; i < 2; ++i) {
            const size_t before = taken_.size();
            if (argumentOfGate(factors[i]) == factors[1 - i]) return factors[1 - i];
            taken_.resize(before);
        }
        return std::nullopt;
    }

    /// The nodes above the product, the last first.
    const std::vector<const Node*>& taken() const { return taken_; }

private:
    bool isNear(ValueId id, double expected) const {
        const Value& value = graph_.values[id];
        return value.constant && value.shape.empty() && std::abs(value.constant->real(0) - expected) < 2e-7;
    }

    const Node* take(std::optional<ValueId> id, Function function) {
        if (!id || uses_.producer(*id) == kNoNode || !uses_.isUsedOnce(*id)) return nullptr;
        const Node& node = graph_.nodes[uses_.producer(*id)];
        return computes(node, function) ? taken_.emplace_back(&node) : nullptr;
    }

    /// The x of which `id` is function(x, constant), or function(constant, x) unless it divides.
    std::optional<ValueId> takeWith(ValueId id, Function function, double constant) {
        const Node* node = take(id, function);
        if (node && isNear(node->inputs[1], constant)) return node->inputs[0];
        if (node && function != Function::Div && isNear(node->inputs[0], constant)) return node->inputs[1];
        return std::nullopt;
    }

    std::optional<ValueId> argumentOfGate(ValueId gate) {
        const Node* erf = take(takeWith(gate, Function::Add, 1), Function::Erf);
        if (!erf) return std::nullopt;
        const std::optional<ValueId> divided = takeWith(erf->inputs[0], Function::Div, std::numbers::sqrt2);
        return divided ? divided : takeWith(erf->inputs[0], Function::Mul, 1 / std::numbers::sqrt2);
    }

    const Graph& graph_;
    const Uses& uses_;
    std::vector<const Node*> taken_;
};

}  // namespace

void matchGelu(Graph& graph) {
    const Uses uses(graph);
    for (Node& node : graph.nodes) {
        Matcher matcher(graph, uses);
        const std::optional<ValueId> x = computes(node, Function::Mul) ? matcher.argumentOfGelu(node) : std::nullopt;
        if (!x) continue;
        node.op = Elementwise{Function::Gelu};
        node.inputs = {*x};
        for (const Node* part : matcher.taken())
            node.names.insert(node.names.begin(), part->names.begin(), part->names.end());
    }
}

}  // namespace minnow::impl
