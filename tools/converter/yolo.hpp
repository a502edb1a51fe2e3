// Implements `convert --detect yolo`, which appends a YOLO's post-processing to the imported graph: box decoding, score
// filtering and non-maximum suppression (NMS). The app then receives final detections.

#pragma once

#include <filesystem>
#include <optional>

#include "core/graph/graph.hpp"

namespace minnow::impl::converter {

/// A field is empty if the model's metadata does not have it.
struct UltralyticsMetadata {
    std::string task{};  ///< The task is a word such as "detect" or "pose".
    std::string head{};  ///< This is the head's class name in lower case, such as "v10detect".
    std::optional<int64_t> classes{};
    /// An end-to-end model needs no NMS after it, because it was trained so or because the export added one.
    std::optional<bool> isEndToEnd{};
    /// This is set if the metadata was appended to a TFLite model, whose boxes are usually normalized to [0, 1].
    bool isTfLite = false;
};

/// Reads ONNX's metadata_props or MNN's bizCode from the graph, or the archive at the end of the TFLite file `source`.
UltralyticsMetadata readUltralyticsMetadata(const Graph& graph, const std::filesystem::path& source);

struct YoloSettings {
    float minScore = 0.25F;
    float iouThreshold = 0.45F;
    int64_t maxBoxes = 100;
};

/// Replaces a YOLO's output with "boxes" [count, 4], as left, top, right and bottom, and their "scores" and "classes",
/// sorted by descending score. The output must be [1, 4 + classes, anchors] (version 8 and later),
/// [1, anchors, 5 + classes] (earlier versions), or [1, boxes, 6] (end-to-end). The head of any other task is refused.
void appendYoloDetection(Graph& graph, const UltralyticsMetadata& metadata, const YoloSettings& settings);

}  // namespace minnow::impl::converter
