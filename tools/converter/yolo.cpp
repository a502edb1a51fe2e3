#include "converter/yolo.hpp"

#include "converter/lowering/algebra.hpp"
#include "converter/lowering/indexing.hpp"
#include "core/passes/passes.hpp"

namespace minnow::impl::converter {
namespace {

enum class Head : uint8_t {
    AnchorsLast,   ///< [1, 4 + classes, anchors] holds the centre, the size, and a score for each class.
    AnchorsFirst,  ///< [1, anchors, 5 + classes] holds an objectness too, before the scores.
    EndToEnd,      ///< [1, boxes, 6] holds two corners, the score and the class.
};

bool hasChannelsLast(const Shape& image) { return image[3] == 3 || image[3] == 1; }

/// Returns whether a YOLOv5 head has this many rows at the size of the model's input. It has 3 anchors for each
/// position of each level, and the levels' strides double from 4, 8 or 16 up to at least 32.
bool isAnchorCount(int64_t rows, const Graph& graph) {
    // Two levels of a 128x160 image give 300 too, but that is the default of every end-to-end export.
    const Shape image = graph.inputs.empty() ? Shape{} : graph.values[graph.inputs[0].value].shape;
    if (rows == 300 || image.size() != 4) return false;
    const std::span sides = std::span(image).subspan(hasChannelsLast(image) ? 1 : 2, 2);
    for (const int64_t first : {4, 8, 16}) {
        Dim anchors = 0;
        for (int64_t stride = first; stride <= 128; stride *= 2) {
            anchors = anchors + (sides[0] + (stride - 1)) / stride * ((sides[1] + (stride - 1)) / stride) * 3;
            if (stride >= 32 && anchors == rows) return true;
        }
    }
    return false;
}

/// Returns the head that an output of the shape [1, rows, columns] stands for, if any.
std::optional<Head> headOfShape(const Shape& shape, const Graph& graph, const UltralyticsMetadata& metadata) {
    // An end-to-end head keeps some 300 boxes however large the image is. The others have thousands of anchors, unless
    // the image is small.
    constexpr int64_t kMaxBoxes = 1000;
    const Sizes sizes = evaluate(shape, {{Dim::kUnbound, 4 * kMaxBoxes}});
    const int64_t rows = sizes[1];
    const int64_t columns = sizes[2];
    const std::optional<int64_t>& classes = metadata.classes;
    const bool rowsAreBoxes = metadata.isEndToEnd.value_or(rows <= kMaxBoxes && !isAnchorCount(rows, graph));
    if (shape[2] == 6 && metadata.isEndToEnd.value_or(rowsAreBoxes || classes > 1)) return Head::EndToEnd;
    if (metadata.isEndToEnd == true) return std::nullopt;
    if (classes ? shape[1] == 4 + *classes : shape[1].isNumber() && rows > 4 && rows < columns)
        return Head::AnchorsLast;
    if (!classes && rowsAreBoxes && columns > 6) {
        unsupported(
            "--detect yolo needs a detection head, and {} looks like an end-to-end head for pose, oriented boxes or "
            "segmentation, since the input's size does not give a YOLOv5 {} anchors; convert it without --detect, and "
            "decode its output in the app",
            toText(shape), rows);
    }
    if (classes ? shape[2] == 5 + *classes : shape[2].isNumber() && columns > 5 && columns < rows)
        return Head::AnchorsFirst;
    return std::nullopt;
}

Head headOf(const Graph& graph, const UltralyticsMetadata& metadata) {
    if (!metadata.task.empty() && metadata.task != "detect") {
        unsupported(
            "--detect yolo needs a head for the task \"detect\", and this model's task is \"{}\"; convert it "
            "without --detect, and decode its output in the app",
            metadata.task);
    }
    if (metadata.head == "rtdetrdecoder") unsupported("--detect yolo needs a YOLO, and this model is an RT-DETR");
    const Value* output = graph.outputs.size() == 1 ? &graph.values[graph.outputs[0].value] : nullptr;
    if (output && isFloat(output->type) && output->shape.size() == 3) {
        if (const Dim& batch = output->shape[0]; batch.isNumber() && batch != 1)
            unsupported("--detect yolo needs a batch of 1, not {}; export the model with that", batch.number());
        if (const std::optional<Head> head = headOfShape(output->shape, graph, metadata)) return *head;
    }
    const auto show = [&](const Port& port) {
        return formatted("{} {}", nameOf(graph.values[port.value].type), toText(graph.values[port.value].shape));
    };
    fail(Fault::InvalidArgument,
         "--detect yolo needs one output of floats, [1, 4 + classes, anchors], [1, anchors, 5 + classes] or the "
         "end-to-end [1, boxes, 6], not {}{}",
         joined(graph.outputs, " and ", show),
         metadata.classes ? formatted(", where the metadata names {} classes", *metadata.classes) : "");
}

/// If the head's boxes are normalized to [0, 1], returns the image input and the axis that scales each coordinate.
/// Ultralytics normalizes them in TFLite exports, except for an end-to-end head with an NCHW input.
std::optional<std::pair<ValueId, Axes>> unitOfBoxes(const Graph& graph, const UltralyticsMetadata& metadata,
                                                    Head head) {
    if (!metadata.isTfLite || graph.inputs.size() != 1) return std::nullopt;
    const ValueId image = graph.inputs[0].value;
    const Shape& shape = graph.values[image].shape;
    if (shape.size() != 4) return std::nullopt;
    if (hasChannelsLast(shape)) return {{image, {2, 1, 2, 1}}};
    if (head == Head::EndToEnd) return std::nullopt;
    return {{image, {3, 2, 3, 2}}};
}

struct Detections {
    Var boxes;
    Var scores;
    Var classes;
};

/// Returns the anchors or boxes that score above `minScore`. `fields` has one column for each anchor or box.
Detections candidatesOf(Var fields, Head head, float minScore) {
    const Var byClass = slice(fields, 0, head == Head::AnchorsLast ? 4 : 5, kEnd);
    Var best = head == Head::EndToEnd ? pick(fields, 0, 4) : largest(byClass, {0}, false);
    if (head == Head::AnchorsFirst) best = best * pick(fields, 0, 4);

    // Few anchors pass the threshold, so the best class is computed only for those.
    const Var passed = squeeze(add(NonZero{}, {best.scalar(minScore) < best}), {0});
    const Var scores = gather(best, 0, {passed});
    const Var classes = gather(byClass, 1, {passed});
    const Var coordinates = transpose(gather(slice(fields, 0, 0, 4), 1, {passed}), {1, 0});
    if (head == Head::EndToEnd) return {coordinates, scores, round(squeeze(classes, {0}))};
    const Vars halves = chunks(coordinates, 1, 2);
    return {concat({halves[0] - halves[1] * 0.5, halves[0] + halves[1] * 0.5}, 1), scores, argReduce(classes, 0, true)};
}

/// Runs NMS within each class, and returns the indices of the kept boxes by descending score.
Var suppress(const Detections& found, const YoloSettings& settings) {
    // The boxes of each class are offset so that classes never overlap. One NMS pass then serves all classes.
    const Var reach = largest(abs(found.boxes), {0, 1}, false) * 2 + 1;
    const Var apart = found.boxes + unsqueeze(cast(found.classes, DataType::Float32), {1}) * reach;
    return pick(add(NonMaxSuppression{},
                    {unsqueeze(apart, {0}), unsqueeze(found.scores, {0, 1}), apart.integer(settings.maxBoxes),
                     apart.scalar(settings.iouThreshold), apart.scalar(settings.minScore)}),
                1, 2);
}

}  // namespace

void appendYoloDetection(Graph& graph, const UltralyticsMetadata& metadata, const YoloSettings& settings) {
    const Head head = headOf(graph, metadata);
    const auto unit = unitOfBoxes(graph, metadata, head);
    const Port port = graph.outputs[0];
    graph.outputs.clear();
    GraphBuilder builder(std::move(graph), GraphBuilder::Weights::KeepQuantized);
    builder.setNames({"detect"});
    const Var output = squeeze(cast(Var(builder, port.value), DataType::Float32), {0});
    const Detections found =
        candidatesOf(head == Head::AnchorsLast ? output : transpose(output, {1, 0}), head, settings.minScore);
    // An end-to-end head's boxes are only sorted and truncated, since no IoU reaches the threshold of 2.
    const Var kept =
        suppress(found, head == Head::EndToEnd ? YoloSettings{settings.minScore, 2, settings.maxBoxes} : settings);
    Var boxes = gather(found.boxes, 0, {kept});
    if (unit) {
        const Var sizes = gather(Var(builder, unit->first).sizes(), 0, {boxes.integers(unit->second)});
        boxes = boxes * cast(sizes, DataType::Float32);
    }
    builder.output("boxes", boxes.id());
    builder.output("scores", gather(found.scores, 0, {kept}).id());
    builder.output("classes", cast(gather(found.classes, 0, {kept}), DataType::Int32).id());
    graph = builder.finish();
    removeDeadNodes(graph);
}

}  // namespace minnow::impl::converter
