// The routes of a Norm or Softmax besides its plain launch: fusing in the pointwise work that feeds it, such as a
// residual, and sharing each set among workgroups, as an instance norm needs at batch 1. ops/norm.hpp has the kernels.

#include "backend/gpu/ops/norm.hpp"

#include "backend/gpu/routes/routes.hpp"

namespace minnow::impl::gpu {

RouteChoice matchNorm(const Dataflow& flow, const Region& last, const Hints& hints) {
    if (!isA<Norm, Softmax>(last.op)) return {};
    RouteChoice choice{{&last}, {}};
    Region fused = last;
    if (last.inputs[0].prologue.steps.empty()) fused.inputs[0] = flow.inlined(last.inputs[0], choice.members);
    fused.nodes = choice.nodes();
    const auto offer = [&](std::string name, int64_t parts) {
        choice.routes.push_back({std::move(name), [=](Stages& stages) { addNorm(stages, fused, parts); }});
    };
    if (choice.members.size() > 1) offer("fused", 1);
    if (const int64_t parts = normParts(last, hints); parts > 1) offer(formatted("parts {}", parts), parts);
    return choice;
}

}  // namespace minnow::impl::gpu
