#pragma once

#include "core/graph/graph.hpp"

namespace minnow::impl::converter {

struct YoloSettings {
    float leastScore = 0.25F;
    float overlap = 0.45F;
    int64_t most = 100;
};

/// Replaces a YOLO's output with "boxes" [count, 4], as left, top, right and bottom, and their "scores" and "classes",
/// the best first. The output is [1, 4 + classes, anchors], as from version 8 on, or [1, anchors, 5 + classes], as
/// before.
void appendYoloDetection(Graph& graph, const YoloSettings& settings);

}  // namespace minnow::impl::converter
