#include <bit>
#include <cmath>

#include "backend/gpu/kernels/cost.hpp"
#include "core/ops/reduction.hpp"
#include "embedded/reduce_kernel.hpp"

namespace minnow::impl::gpu {
namespace {

Design create(Generator& generator, const Hints& hints) {
    const Region& region = generator.region();
    const auto& op = std::get<Reduce>(region.op);
    const Reduction reduction = reductionOf(op.kind);
    const Coordinates y = rowsAndColumns(region.output.layout, region.innermost);
    const Dim count = product(region.inputs[0].layout.selected(op.axes).shape);

    generator.define("ROWS", product(y[0].shape));
    generator.define("COLUMNS", product(y[1].shape));
    generator.define("COUNT", count);
    generator.defineText("START", Generator::literal(reduction.start));
    generator.defineText("COMBINE(a, b)", generator.scalarFunction(reduction.combine) + "(a, b, a)");
    std::string finish = "sum";
    if (op.kind == Reduce::Kind::Mean) finish = count == 0 ? Generator::literal(NAN) : "sum / toFloat(COUNT)";
    generator.defineText("FINISH(sum)", finish);
    generator.load("load_x", region.inputs[0], [&](const Layout& x) {
        const Coordinates kept = rowsAndColumns(keptAxes(op, x), region.innermost);
        return Coordinates{kept[0], x.selected(op.axes), kept[1]};
    });
    generator.store([&](const Layout& layout) { return rowsAndColumns(layout, region.innermost); });

    Design design{formatted("reduce_{}", reduction.name), embedded::reduce_kernel, {}};
    const Dim items = product(y[0].shape) * divideUp(product(y[1].shape), kLanes);
    for (const auto& [across, slices] :
         {std::pair(64, 1), {16, 1}, {32, 4}, {16, 8}, {8, 16}, {8, 32}, {4, 64}, {2, 128}, {1, 64}, {1, 256}}) {
        const int sliced = slices > 1 ? 1 : 0;
        Variant variant{formatted("#define SLICED {}\n", sliced), {across, slices, 1}, divideUp(items, across), sliced};
        const auto loads = static_cast<double>(divideUp(count.evaluate(hints.sizes), slices));
        const double levels = std::bit_width(static_cast<unsigned>(slices)) - 1;
        const double bytes = loads * slices * std::max(across, 2) * kVectorBytes;
        variant.cost = estimateCost(variant, {1 + loads / 4 + levels / 6, 4 * (loads + levels), bytes}, hints);
        design.variants.push_back(std::move(variant));
    }
    return design;
}

}  // namespace

const Creator<Create> kReduce{Reduce::kName, DataType::Float32, create};

}  // namespace minnow::impl::gpu
