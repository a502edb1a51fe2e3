#include "converter/lowering/roi.hpp"

#include <cmath>

#include "core/composite/control_flow.hpp"

namespace minnow::impl::converter {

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
