#include <cmath>

#include "core/graph/shapes.hpp"
#include "core/ops/op_selection.hpp"
#include "core/passes/matcher.hpp"
#include "core/passes/passes.hpp"

namespace minnow::impl {

void raiseFastOps(Graph& graph) {
    using namespace pattern;
    using namespace composite;
    if (!isBuilt(Attention::kName)) return;
    const Pattern q = any();
    const Pattern k = any();
    const Pattern v = any();
    const Pattern bias = any();
    const Pattern number({.accepts = [](const Value& x) { return x.constant && x.constant->count() == 1; }});
    const Pattern products = op<MatMul>({q, k});
    const Pattern divided = products / number;
    const Pattern scaled = either({products * number, divided, products});
    const Pattern weights = op<Softmax>({either({scaled + bias, scaled})});
    const Pattern guarded =
        call(Function::Select, {call(Function::Not, {call(Function::Equal, {weights, weights})}), near(0), weights});
    rewrite(graph, op<MatMul>({either({weights, guarded}), v}), [&](Match& m) {
        const Shape scores = m.value(weights).shape;
        const int64_t rank = std::ssize(scores);
        if (rank < 3 || rank > 4 || std::get<Softmax>(m.node(weights).op).axis != rank - 1) return;
        if (std::get<Softmax>(m.node(weights).op).isLog || m.value(q).type != DataType::Float32) return;
        for (const Pattern& x : {q, k, v, products}) {
            const Shape& shape = m.value(x).shape;
            if (std::ssize(shape) != rank || !std::equal(shape.begin(), shape.end() - 2, scores.begin())) return;
        }
        Attention attention{.hasBias = m.has(bias), .zeroesNaN = m.has(guarded)};
        if (m.has(number)) attention.scale = std::pow(m.value(number).constant->real(0), m.has(divided) ? -1 : 1);
        m.replace([&](GraphBuilder& builder) {
            const auto get = [&](const Pattern& x) {
                const Var given(builder, m[x]);
                return unsqueeze(given, axesOf(4 - given.rank()));
            };
            Vars inputs{get(q), moveAxis(get(k), 2, 3), get(v)};
            if (m.has(bias)) inputs.push_back(get(bias));
            return squeeze(moveAxis(add(attention, inputs), 1, 2), axesOf(4 - rank));
        });
    });
}

}  // namespace minnow::impl
