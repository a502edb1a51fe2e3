// Lowers a detector's post-processing, for the TFLite and MNN importers: non-maximum suppression (NMS), soft NMS, and
// the decoding of an SSD's boxes.

#pragma once

#include "converter/lowering/composite.hpp"

namespace minnow::impl::converter {

/// Runs NMS for each class, on `boxes` [count, 4] and `scores` [classes, count]. A box must score above `minScore`.
/// Returns up to `maxBoxes` rows (class, box) for each class, by descending score within the class.
Var nmsPerClass(Var boxes, Var scores, Var maxBoxes, Var iouThreshold, Var minScore);

/// Runs soft NMS (Bodla et al., 2017) for one class, whose `scores` are [count]. Each selected box drops those whose
/// IoU with it reaches `iouThreshold`, and multiplies the other scores by exp(-IoU^2 / (2 sigma)). Returns the indices
/// of the selected boxes, and the score that each had when it was selected.
Vars softNms(Var boxes, Var scores, Var maxBoxes, Var iouThreshold, Var minScore, Var sigma);

/// These are the options of an SSD's post-processing op.
struct SsdOptions {
    int64_t classes;  ///< This excludes the background, whose scores come first if there are any.
    int64_t maxBoxes;
    int64_t classesPerBox;
    int64_t maxPerClass;
    bool suppressesByClass;  ///< If this is false, a box suppresses those of any class, by its best score.
    float minScore;
    float iouThreshold;
    std::vector<double> scales;  ///< These divide a box's y, x, height and width offsets.
};

/// Decodes and suppresses an SSD's boxes. It takes offsets [1, count, 4 or more], scores [1, count, classes], and
/// anchors [count, 4], each a centre and a size. Returns the boxes' corners, classes and scores, all padded with zeros,
/// and their number.
Vars detect(Var offsets, Var scores, Var anchors, const SsdOptions& settings);

}  // namespace minnow::impl::converter
