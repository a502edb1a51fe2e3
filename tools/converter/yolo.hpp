#pragma once

#include "converter/ultralytics.hpp"

// `convert --detect yolo`: the filtering and suppression that an app would else do with a YOLO's head.

namespace minnow::impl::converter {

struct YoloSettings {
    float leastScore = 0.25F;
    float overlap = 0.45F;
    int64_t most = 100;
};

/// Replaces a YOLO's output with "boxes" [count, 4], as left, top, right and bottom, and their "scores" and "classes",
/// the best first. The output is [1, 4 + classes, anchors], as from version 8 on, or [1, anchors, 5 + classes], as
/// before, or the [1, boxes, 6] of an end-to-end model. The head of any other task is refused.
void appendYoloDetection(Graph& graph, const UltralyticsMetadata& metadata, const YoloSettings& settings);

}  // namespace minnow::impl::converter
