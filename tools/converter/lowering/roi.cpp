#include "converter/lowering/roi.hpp"

#include <cmath>

#include "converter/lowering/control_flow.hpp"
#include "converter/lowering/resample.hpp"

namespace minnow::impl::converter {
namespace {

/// Computes RoiAlign for one `box` [x1, y1, x2, y2]. The result is [height, width, channels].
Var alignRegion(Var x, Var image, Var box, const RoiAlign& settings) {
    const auto& [allBins, scale, ratio, halfPixel, isMax, interpolatesFirst] = settings;
    box = box * scale - (halfPixel ? 0.5 : 0);
    Vars coordinates;
    Var inside = cast(x.scalar(1), DataType::Bool);
    for (int64_t i = 0; i < 2; ++i) {
        const int64_t bins = allBins[i];
        const Var length = at(box, 3 - i) - at(box, 1 - i);
        const Var bin = (halfPixel ? length : maximum(length, 1)) / static_cast<double>(bins);
        const Var samples = ratio > 0 ? x.scalar(static_cast<double>(ratio)) : maximum(ceil(bin), 1);
        const auto steps = [&](Var count, int64_t axis) { return alongAxis(cast(iota(count), x.type()), axis, 4); };
        const Var place = at(box, 1 - i) + (steps(x.integer(bins), 2 + i) + (steps(samples, i) + 0.5) / samples) * bin;
        const Var size = cast(x.size(1 + i), x.type());
        inside = inside && -1 <= place && place <= size && (ratio > 0 ? inside : 0 < bin);
        coordinates.push_back(clip(place, x.scalar(0), size - 1));
    }
    const Var samples = select(
        unsqueeze(inside, {-1}),
        sample(x, image, coordinates, {}, Border::Edge, isMax && !interpolatesFirst ? Function::Max : Function::Add),
        0);
    return isMax ? largest(samples, {0, 1}, false) : mean(samples, {0, 1}, false);
}

}  // namespace

Var roiAlign(Var x, Var boxes, Var images, const RoiAlign& settings) {
    x = moveAxis(x, 1, -1);
    const Vars regions = repeat(boxes.size(0), {}, {images, boxes}, [&](Subgraph& body) {
        return Vars{alignRegion(body(x), body.input(1), body.input(2), settings)};
    });
    return moveAxis(regions[0], -1, 1);
}

Var roiPool(Var x, Var rois, std::array<int64_t, 2> bins, double scale) {
    return repeat(rois.size(0), {}, {rois}, [&](Subgraph& body) {
        const Var exact = body.input(1) * scale;
        const Var box = select(exact < 0, ceil(exact - 0.5), floor(exact + 0.5));
        Var y = gather(body(x), 0, {toInteger(pick(body.input(1), 0, 0))});
        for (int64_t i = 0; i < 2; ++i) {
            const Var start = at(box, 2 - i);
            const Var bin = maximum(at(box, 4 - i) - start + 1, 1) / static_cast<double>(bins[i]);
            y = unsqueeze(y, {1 + i});
            const Var offsets = cast(positions(y, 2 + i), y.type()) - start;
            const Var index = alongAxis(cast(iota(y.integer(bins[i])), y.type()), 1 + i, 4);
            y = largest(select(floor(index * bin) <= offsets && offsets < ceil((index + 1) * bin), y, -INFINITY),
                        {2 + i}, false);
        }
        return Vars{select(-INFINITY < y, y, 0)};
    })[0];
}

}  // namespace minnow::impl::converter
