// Implements `convert --detect yolo`, which appends a YOLO's post-processing to the imported graph: box decoding, score
// filtering and non-maximum suppression (NMS). The app then receives final detections.

#pragma once

#include "converter/ultralytics.hpp"

namespace minnow::impl::converter {

struct YoloSettings {
    float minScore = 0.25F;
    float overlap = 0.45F;
    int64_t most = 100;
};

/// Replaces a YOLO's output with "boxes" [count, 4], as left, top, right and bottom, and their "scores" and "classes",
/// sorted by descending score. The output must be [1, 4 + classes, anchors] (version 8 and later),
/// [1, anchors, 5 + classes] (earlier versions), or [1, boxes, 6] (end-to-end). The head of any other task is refused.
void appendYoloDetection(Graph& graph, const UltralyticsMetadata& metadata, const YoloSettings& settings);

}  // namespace minnow::impl::converter
