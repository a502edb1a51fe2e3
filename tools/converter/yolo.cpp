#include "converter/yolo.hpp"

#include "converter/lowering/algebra.hpp"
#include "converter/lowering/indexing.hpp"
#include "core/passes/passes.hpp"

namespace minnow::impl::converter {
namespace {

/// Whether the anchors are the last axis. There are more of them than classes.
bool hasAnchorsLast(const Graph& graph) {
    const Value* head = graph.outputs.size() == 1 ? &graph.values[graph.outputs[0].value] : nullptr;
    if (head && head->type == DataType::Float32 && head->shape.size() == 3 &&
        (head->shape[0] == 1 || !head->shape[0].isNumber())) {
        const auto sizeOf = [&](size_t axis) {
            return head->shape[axis].isNumber() ? head->shape[axis].number() : INT64_MAX;
        };
        const bool areLast = sizeOf(1) < sizeOf(2);
        if (sizeOf(1) != sizeOf(2) && std::min(sizeOf(1), sizeOf(2)) > (areLast ? 4 : 5)) return areLast;
    }
    const auto show = [&](const Port& port) {
        return formatted("{} {}", nameOf(graph.values[port.value].type), toText(graph.values[port.value].shape));
    };
    fail(Fault::InvalidArgument,
         "--detect yolo needs one output of floats, [1, 4 + classes, anchors] or [1, anchors, 5 + classes], not {}",
         joined(graph.outputs, " and ", show));
}

}  // namespace

void appendYoloDetection(Graph& graph, const YoloSettings& settings) {
    const bool areLast = hasAnchorsLast(graph);
    const Port port = graph.outputs[0];
    graph.outputs.clear();
    GraphBuilder builder(std::move(graph), GraphBuilder::Weights::KeepNarrow);
    builder.setNames({"detect"});
    const Var head = squeeze(Var(builder, port.value), {0});
    const Var rows = areLast ? head : transpose(head, {1, 0});
    const Var byClass = slice(rows, 0, areLast ? 4 : 5, kEnd);
    Var best = add(Reduce{Reduce::Kind::Max, {0}, false}, {byClass});
    if (!areLast) best = best * pick(rows, 0, 4);

    // Few anchors pass, so only their classes are sought.
    const Var passed = squeeze(add(NonZero{}, {best.scalar(settings.leastScore) < best}), {0});
    const Var scores = gather(best, 0, {passed});
    const Var classes = argReduce(gather(byClass, 1, {passed}), 0, true);
    const Vars place = chunks(transpose(gather(slice(rows, 0, 0, 4), 1, {passed}), {1, 0}), 1, 2);
    const Var boxes = concat({place[0] - place[1] * 0.5, place[0] + place[1] * 0.5}, 1);
    // Each class is moved clear of the others, so that one pass serves all.
    const Var reach = add(Reduce{Reduce::Kind::Max, {0, 1}, false}, {abs(boxes)}) * 2 + 1;
    const Var apart = boxes + unsqueeze(cast(classes, DataType::Float32), {1}) * reach;
    const Var kept =
        pick(add(SuppressBoxes{}, {unsqueeze(apart, {0}), unsqueeze(scores, {0, 1}), best.integer(settings.most),
                                   best.scalar(settings.overlap), best.scalar(settings.leastScore)}),
             1, 2);
    builder.output("boxes", gather(boxes, 0, {kept}).id());
    builder.output("scores", gather(scores, 0, {kept}).id());
    builder.output("classes", cast(gather(classes, 0, {kept}), DataType::Int32).id());
    graph = builder.finish();
    removeDeadNodes(graph);
}

}  // namespace minnow::impl::converter
