// Two routes that save a launch before a pointwise kernel: a GridSample or RoiAlign computes its own coordinates, and
// pointwise work reads through a Reshape that would otherwise copy, as after a transposed convolution.

#include "backend/gpu/ops/pointwise.hpp"

#include "backend/gpu/routes/routes.hpp"
#include "core/schedule/layout_choice.hpp"

namespace minnow::impl::gpu {
namespace {

/// Returns the kernel of an Elementwise region that reads the result of `reshape` as `view`. An element's address in
/// that result, which is never stored, gives its row-major index, and the Reshape's input has it at the same index.
KernelSpec specifyThroughReshape(Generator& generator, const Hints& hints, const Region& reshape, const Layout& view) {
    Axes order = axesOf(reshape.output.layout.rank(), {reshape.innermost});
    order.push_back(reshape.innermost);
    Layout indices = Layout::dense(reshape.output.layout.shape).selected(order);
    indices.shape.back() = divideUp(indices.shape.back(), kLanes) * kLanes;

    Pointwise kernel(generator, axesOf(view.rank()));
    generator.load("load_x", reshape.inputs[0], asElements);
    generator.function("int", "indexAt", 1, formatted("    return {};\n", generator.address({indices}, 0)));
    const std::string start = generator.text(view.offset);
    return kernel.finish(
        "reshape", formatted("    return load_x(indexAt({} + {}), 0);\n", start, kernel.position(view.strides)), hints);
}

}  // namespace

RouteChoice matchCoordinates(const Dataflow& flow, const Region& last, const Hints& /*hints*/) {
    // The work is repeated for each vector of channels.
    constexpr size_t kMaxSteps = 8;
    if (!isA<GridSample, RoiAlign>(last.op)) return {};
    RouteChoice choice{{&last}, {}};
    Region fused = last;
    for (Input& input : std::span(fused.inputs).subspan(1)) {
        const Region* feeder = flow.writerFor(input);
        if (feeder && feeder->epilogue.steps.size() <= kMaxSteps) input = flow.inlined(input, choice.members);
    }
    fused.nodes = choice.nodes();
    if (choice.members.size() > 1) choice.routes.push_back({"fused", [=](Stages& stages) { stages.addPlain(fused); }});
    return choice;
}

RouteChoice matchReshape(const Dataflow& flow, const Region& last, const Hints& hints) {
    const Region* reshape = isA<Elementwise>(last.op) ? flow.writerFor(last.inputs[0]) : nullptr;
    if (!reshape || !isA<Reshape>(reshape->op) || !reshape->epilogue.steps.empty() || reshape->innermost < 0) return {};
    const Layout& written = reshape->output.layout;
    const Layout& view = last.inputs[0].layout;
    const bool isBroadcast = product(view.shape).evaluate(hints.sizes) > product(written.shape).evaluate(hints.sizes);
    if (isBroadcast || !isSameView(written, layoutAround(written.shape, reshape->innermost, kLanes))) return {};

    RouteChoice choice{{reshape, &last}, {}};
    Region stage = choice.asOneStage();
    stage.op = reshape->op;
    const Specifier specifier = specifierOf(specifyThroughReshape, *reshape, view);
    choice.routes.push_back({"fused", [=](Stages& stages) { stages.add(stage, specifier); }});
    return choice;
}

}  // namespace minnow::impl::gpu
