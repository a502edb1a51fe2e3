#include "converter/lowering/detection.hpp"

#include <cmath>

#include "converter/lowering/algebra.hpp"
#include "converter/lowering/indexing.hpp"
#include "core/composite/control_flow.hpp"
#include "core/ops/rules.hpp"

namespace minnow::impl::converter {
namespace {

Var decodeBoxes(Var offsets, Var anchors, const std::vector<double>& scales) {
    const Var divisors = offsets.constant(Tensor::ofReals(DataType::Float32, {4}, scales));
    const Vars moves = chunks(slice(offsets, 1, 0, 4) / divisors, 1, 2);
    const Vars given = chunks(anchors, 1, 2);
    const Var centres = given[0] + moves[0] * given[1];
    const Var reach = exp(moves[1]) * given[1] * 0.5;
    return concat({centres - reach, centres + reach}, 1);
}

/// Returns the IoU of each box with the box at `index`. `low` and `high` hold the boxes' corners, as [count, 2].
Var iouWith(Var low, Var high, Var index) {
    const auto areaOf = [](Var sides) { return reduce(Reduce::Kind::Product, maximum(sides, 0), {1}, false); };
    const Var areas = areaOf(high - low);
    const Var shared = areaOf(minimum(high, gather(high, 0, {index})) - maximum(low, gather(low, 0, {index})));
    return select(0 < shared, shared / (areas + gather(areas, 0, {index}) - shared), 0);
}

}  // namespace

Var nmsPerClass(Var boxes, Var scores, Var maxBoxes, Var iouThreshold, Var minScore) {
    const Var rows = add(NonMaxSuppression{},
                         {unsqueeze(boxes, {0}), unsqueeze(scores, {0}), toInteger(maxBoxes), iouThreshold, minScore});
    return slice(rows, 1, 1, 3);
}

Vars softNms(Var boxes, Var scores, Var maxBoxes, Var iouThreshold, Var minScore, Var sigma) {
    if (boxes.rank() != 2 || differ(boxes.shape()[1], 4) || scores.rank() != 1)
        invalid("it takes boxes [count, 4] and scores [count]");
    const Vars corners = chunks(boxes, 1, 2);
    const Var low = minimum(corners[0], corners[1]);
    const Var high = maximum(corners[0], corners[1]);
    const Var decay = select(0 < sigma, -0.5 / sigma, 0);
    const auto alive = [](Var values, Var threshold) { return select(threshold < values, values, -INFINITY); };
    const auto anyAlive = [](Var values) { return -INFINITY < largest(values, {0}, false); };
    scores = alive(scores, minScore);
    const Vars results = loop(toScalar(toInteger(maxBoxes)), anyAlive(scores), {scores}, {}, [&](Subgraph& body) {
        const Var current = body.input(1);
        const Var best = argReduce(current, 0, true);
        const Var iou = iouWith(body(low), body(high), best);
        const Var stays = iou < body(iouThreshold) && !equal(positions(current, 0), best);
        const Var next = alive(select(stays, current * exp(body(decay) * iou * iou), -INFINITY), body(minScore));
        return Vars{anyAlive(next), next, best, gather(current, 0, {best})};
    });
    return {results[1], results[2]};
}

Vars detect(Var offsets, Var scores, Var anchors, const SsdOptions& settings) {
    const int64_t maxBoxes = settings.maxBoxes;
    if (settings.scales.size() != 4 || settings.classes < 1 || maxBoxes < 1 || settings.classesPerBox < 1)
        invalid("it needs four scales, and positive numbers of classes and detections");
    const Var boxes = decodeBoxes(squeeze(offsets, {0}), anchors, settings.scales);
    scores = slice(squeeze(scores, {0}), 1, -settings.classes, kEnd);
    const auto survivors = [&](Var byClass, int64_t limit) {
        return nmsPerClass(boxes, byClass, boxes.integer(limit), boxes.scalar(settings.iouThreshold),
                           boxes.scalar(std::nextafter(settings.minScore, -INFINITY)));
    };

    // `found` holds the box index of each detection, then a row of classes and a row of scores for each.
    Vars found;
    if (settings.suppressesByClass) {
        const Vars all = unstack(survivors(transpose(scores, {1, 0}), settings.maxPerClass), 1, 2);
        const Vars best =
            topK(gather(scores, 0, {all[1], all[0]}), minimum(all[0].size(0), boxes.integer(maxBoxes)), 0);
        found = {gather(all[1], 0, {best[1]}), unsqueeze(gather(all[0], 0, {best[1]}), {1}), unsqueeze(best[0], {1})};
    } else {
        const Var kept =
            pick(survivors(unsqueeze(add(Reduce{Reduce::Kind::Max, {1}, false}, {scores}), {0}), maxBoxes), 1, 1);
        const Vars best =
            topK(gather(scores, 0, {kept}), boxes.integer(std::min(settings.classesPerBox, settings.classes)), 1);
        found = {kept, best[1], best[0]};
    }
    const Var width = boxes.integers({settings.suppressesByClass ? 1 : settings.classesPerBox});
    const Var length = boxes.integers({maxBoxes * settings.classesPerBox});
    const auto zeroPadded = [&](Var rows) {
        const Var list = mergeAxes(fitAxis(cast(rows, DataType::Float32), 1, width), 0, 2);
        return reshape(fitAxis(list, 0, length), {boxes.integers({1}), length, list.sizes(1, list.rank())});
    };
    const Var corners = expand(unsqueeze(gather(boxes, 0, {found[0]}), {1}), {found[1].sizes(), boxes.integers({4})});
    return {zeroPadded(corners), zeroPadded(found[1]), zeroPadded(found[2]), cast(found[0].size(0), DataType::Float32)};
}

}  // namespace minnow::impl::converter
