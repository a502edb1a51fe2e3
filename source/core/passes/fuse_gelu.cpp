#include <numbers>

#include "core/passes/matcher.hpp"
#include "core/passes/passes.hpp"

namespace minnow::impl {

void fuseGelu(Graph& graph) {
    using namespace pattern;
    const Pattern x = any();
    const Pattern half = near(0.5);
    const Pattern scaled = either({x / near(std::numbers::sqrt2), x * near(1 / std::numbers::sqrt2)});
    const Pattern gate = call(Function::Erf, {scaled}) + near(1);
    rewrite(graph, either({x * half * gate, x * gate * half, gate * half * x}),
            [&](Match& m) { m.replace(Elementwise{Function::Gelu}, {m[x]}); });
}

}  // namespace minnow::impl
