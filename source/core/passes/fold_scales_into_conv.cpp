#include <algorithm>
#include <cmath>
#include <set>

#include "core/ops/window.hpp"
#include "core/passes/matcher.hpp"
#include "core/passes/passes.hpp"

namespace minnow::impl {
namespace {

/// Returns the element of `operand` that each index of `axis` meets when it is broadcast to `shape`. Returns nothing if
/// the operand varies along another axis, or is not finite.
std::vector<double> perChannel(const Value& operand, const Shape& shape, int64_t axis) {
    const int64_t channels = shape[axis].number();
    const int64_t own = axis - std::ssize(shape) + std::ssize(operand.shape);
    const int64_t count = operand.constant->count();
    if (own > axis || (count != 1 && (count != channels || own < 0 || operand.shape[own] != count))) return {};
    std::vector<double> values = operand.constant->reals();
    if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) return {};
    values.resize(channels, count == 1 ? values[0] : 0);
    return values;
}

Constant floats(const Sizes& sizes, const std::vector<double>& values) {
    return std::make_shared<const Tensor>(Tensor::ofReals(DataType::Float32, sizes, values));
}

}  // namespace

// Each match leaves a Conv and one Add, which the next Mul or Add of a chain matches in turn.
void foldScalesIntoConv(Graph& graph) {
    using namespace pattern;
    const Pattern weights = constant();
    const Pattern bias = constant();
    const Pattern secondBias = constant();
    const Pattern amount = constant();
    const Pattern conv = op<Conv>({any(), weights});
    const Pattern scaled = either({conv, conv + bias, conv + bias + secondBias}) * amount;
    std::set<ValueId> changed;
    rewrite(graph, either({scaled, conv + bias + amount}), [&](Match& m) {
        // Weights with several readers stay, since each reader would need a copy of its own.
        const Constant stored = m.value(weights).constant;
        if (stored->quantized() || stored->type() != DataType::Float32 || !m.isUsedOnce(weights)) return;
        // Two Adds alone fuse as they are, and so the value between them keeps its name.
        if (!m.has(scaled) && !changed.contains(m[conv])) return;
        const Shape shape = m.value(conv).shape;
        const int64_t axis = channelAxis(std::get<Conv>(m.node(conv).op).window);
        const std::vector<double> amounts = perChannel(m.value(amount), shape, axis);
        if (amounts.empty()) return;
        std::vector<double> biases(amounts.size());
        for (const Pattern& term : {bias, secondBias}) {
            if (!m.has(term)) continue;
            const std::vector<double> values = perChannel(m.value(term), shape, axis);
            if (values.empty()) return;
            std::ranges::transform(biases, values, biases.begin(), std::plus());
        }

        for (size_t c = 0; c < biases.size(); ++c)
            biases[c] = m.has(scaled) ? biases[c] * amounts[c] : biases[c] + amounts[c];
        if (m.has(scaled)) {
            std::vector<double> values = stored->reals();
            for (size_t i = 0; i < values.size(); ++i) values[i] *= amounts[i / (values.size() / amounts.size())];
            graph.values[m[weights]].constant = floats(stored->sizes(), values);
            changed.insert(m[conv]);
        }
        Sizes sizes(shape.size(), 1);
        sizes[axis] = std::ssize(biases);
        m.replace(Elementwise{Function::Add}, {m[conv], graph.addConstant(floats(sizes, biases))});
    });
    graph.dropNames({changed.begin(), changed.end()});
}

}  // namespace minnow::impl
