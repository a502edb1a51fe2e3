#include "converter/lowering/detection.hpp"

#include <cmath>

#include "converter/lowering/indexing.hpp"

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

}  // namespace

Var suppressBoxes(Var boxes, Var scores, Var most, Var overlap, Var least) {
    const Var rows =
        add(SuppressBoxes{}, {unsqueeze(boxes, {0}), unsqueeze(scores, {0}), toInteger(most), overlap, least});
    return slice(rows, 1, 1, 3);
}

Vars detect(Var offsets, Var scores, Var anchors, const Detection& settings) {
    const int64_t most = settings.most;
    if (settings.scales.size() != 4 || settings.classes < 1 || most < 1 || settings.classesPerBox < 1)
        invalid("it needs four scales, and positive numbers of classes and detections");
    const Var boxes = decodeBoxes(squeeze(offsets, {0}), anchors, settings.scales);
    scores = slice(squeeze(scores, {0}), 1, -settings.classes, kEnd);
    const auto survivors = [&](Var byClass, int64_t limit) {
        return suppressBoxes(boxes, byClass, boxes.integer(limit), boxes.scalar(settings.overlap),
                             boxes.scalar(std::nextafter(settings.leastScore, -INFINITY)));
    };

    // The box of each detection, then its classes and their scores as rows.
    Vars found;
    if (settings.suppressesByClass) {
        const Vars all = unstack(survivors(transpose(scores, {1, 0}), settings.mostPerClass), 1, 2);
        const Vars best = topK(gather(scores, 0, {all[1], all[0]}), minimum(all[0].size(0), boxes.integer(most)), 0);
        found = {gather(all[1], 0, {best[1]}), unsqueeze(gather(all[0], 0, {best[1]}), {1}), unsqueeze(best[0], {1})};
    } else {
        const Var kept =
            pick(survivors(unsqueeze(add(Reduce{Reduce::Kind::Max, {1}, false}, {scores}), {0}), most), 1, 1);
        const Vars best =
            topK(gather(scores, 0, {kept}), boxes.integer(std::min(settings.classesPerBox, settings.classes)), 1);
        found = {kept, best[1], best[0]};
    }
    const Var width = boxes.integers({settings.suppressesByClass ? 1 : settings.classesPerBox});
    const Var length = boxes.integers({most * settings.classesPerBox});
    const auto filledUp = [&](Var rows) {
        const Var list = mergeAxes(fitAxis(cast(rows, DataType::Float32), 1, width), 0, 2);
        return reshape(fitAxis(list, 0, length), {boxes.integers({1}), length, list.sizes(1, list.rank())});
    };
    const Var corners = expand(unsqueeze(gather(boxes, 0, {found[0]}), {1}), {found[1].sizes(), boxes.integers({4})});
    return {filledUp(corners), filledUp(found[1]), filledUp(found[2]), cast(found[0].size(0), DataType::Float32)};
}

}  // namespace minnow::impl::converter
