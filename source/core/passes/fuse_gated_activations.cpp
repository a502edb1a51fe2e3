#include "core/passes/matcher.hpp"
#include "core/passes/passes.hpp"

namespace minnow::impl {

void fuseGatedActivations(Graph& graph) {
    using namespace pattern;
    const Pattern x = any();
    const Pattern sigmoid = call(Function::Sigmoid, {x});
    const Pattern hardSigmoid = call(Function::HardSigmoid, {x, near(1.0 / 6), near(0.5)});
    rewrite(graph, x * either({sigmoid, hardSigmoid}),
            [&](Match& m) { m.replace(Elementwise{m.has(sigmoid) ? Function::Silu : Function::HardSwish}, {m[x]}); });
}

}  // namespace minnow::impl
