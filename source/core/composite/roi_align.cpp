// The decomposition of RoiAlign: a Loop over the boxes.

#include "core/composite/control_flow.hpp"
#include "core/composite/decompositions.hpp"
#include "core/composite/resample.hpp"

namespace minnow::impl::composite {
namespace {

/// Computes RoiAlign for one `box` [x1, y1, x2, y2]. The result is [height, width, channels].
Var alignRegion(Var x, Var image, Var box, const RoiAlign& op) {
    const auto& [allBins, scale, ratio, halfPixel, isMax, interpolatesFirst] = op;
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

Var decomposition(const RoiAlign& op, const Vars& inputs) {
    const Var x = moveAxis(inputs[0], 1, -1);
    const Var count = inputs[1].size(0);
    const Vars regions = repeat(count, {}, {inputs[2], inputs[1]}, [&](Subgraph& body) {
        return Vars{alignRegion(body(x), body.input(1), body.input(2), op)};
    });
    return moveAxis(reshape(regions[0], {count, x.integers(op.bins), x.size(3)}), -1, 1);
}

}  // namespace minnow::impl::composite
