#pragma once

#include "converter/lowering/shapes.hpp"

// The last steps of a detector: non-maximum suppression, and the decoding of an SSD's boxes.

namespace minnow::impl::converter {

/// The indices of up to `most` boxes [count, 4] for each class, as rows (class, box), the best of a class first.
/// `scores` is [classes, count], and a box needs more than `least`.
Var suppressBoxes(Var boxes, Var scores, Var most, Var overlap, Var least);

/// Soft NMS (Bodla et al., 2017) of one class, whose `scores` are [count]. Each box that is taken drops those whose IoU
/// with it reaches `overlap`, and multiplies the other scores by exp(-IoU^2 / (2 sigma)). Returns the indices of the
/// boxes taken, and the score that each had then.
Vars suppressSoftly(Var boxes, Var scores, Var most, Var overlap, Var least, Var sigma);

/// The settings of an SSD's last step.
struct Detection {
    int64_t classes;  ///< Without the background, whose scores come first if there are any.
    int64_t most;
    int64_t classesPerBox;
    int64_t mostPerClass;
    bool suppressesByClass;  ///< Else a box suppresses those of any class, by its best score.
    float leastScore;
    float overlap;
    std::vector<double> scales;  ///< Of a box's y, x, height and width.
};

/// Takes offsets [1, count, 4 or more] from anchors [count, 4], each a centre and a size, and scores [1, count,
/// classes]. Gives the boxes' corners, classes and scores, all filled up with zeros, and their number.
Vars detect(Var offsets, Var scores, Var anchors, const Detection& settings);

}  // namespace minnow::impl::converter
