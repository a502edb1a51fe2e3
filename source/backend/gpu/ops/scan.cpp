// The GPU kernel for Scan: a cumulative sum or product (a prefix sum) along one axis. A scan along the output's
// innermost axis goes through a temporary, since the kernel's vectors must run along another axis.

#include "backend/gpu/tuning/cost.hpp"
#include "core/ops/reference/reference.hpp"
#include "embedded/scan_kernel.hpp"

namespace minnow::impl::gpu {

namespace {

/// Returns the scan kernel. Its vectors run along the axis `across`, or hold one element each if that is -1.
KernelSpec specifyScan(Generator& generator, const Hints& hints, int64_t across) {
    const Region& region = generator.region();
    const auto& op = std::get<Scan>(region.op);
    const Mapping mapping = [&](const Layout& layout) {
        return Coordinates{layout.selected(axesOf(layout.rank(), {op.axis, across})), layout.selected({op.axis}),
                           across < 0 ? Layout{} : layout.selected({across})};
    };
    const Coordinates y = mapping(region.output.layout);
    const DataType held = heldType(region.type);
    generator.define("ROWS", product(y[0].shape));
    generator.define("COUNT", y[1].shape[0]);
    generator.define("COLUMNS", product(y[2].shape));
    generator.define("LAG", op.exclusive ? 1 : 0);
    generator.defineText("VALUE", kindOf(held));
    generator.defineText(
        "START", literal(reference::startOf(op.multiplies ? Reduce::Kind::Product : Reduce::Kind::Sum, held)).text);
    generator.defineText("COMBINE(a, b)",
                         generator.binary(op.multiplies ? Function::Mul : Function::Add, region.type, held));
    generator.load("load_x", region.inputs[0], mapping);
    generator.store(mapping);
    KernelSpec spec{op.multiplies ? "cumulative_product" : "cumulative_sum", embedded::scan_kernel, {}};
    for (const auto& [outputs, slices] : {std::pair(64, 1), {16, 8}, {4, 32}, {1, 128}}) {
        const int sliced = slices > 1 ? 1 : 0;
        Variant variant{formatted("#define SLICED {}\n", sliced),
                        {outputs, slices, 1},
                        divideUp(product(y[0].shape) * divideUp(product(y[2].shape), kLanes), outputs),
                        sliced * (isHeldAsReal(held) ? 1 : 2)};
        variant.iterations = divideUp(y[1].shape[0], slices) * (1 + sliced) + slices;
        const auto loads = static_cast<double>(divideUp(y[1].shape[0].evaluate(hints.sizes), slices) * (1 + sliced));
        variant.cost = estimateCost(variant, {1 + loads / 2, 8 * loads + 2 * slices}, hints);
        spec.variants.push_back(std::move(variant));
    }
    return spec;
}

void createScan(Stages& stages, const Region& region) {
    const int64_t axis = std::get<Scan>(region.op).axis;
    if (region.innermost != axis) return stages.add(region, specifierOf(specifyScan, region.innermost));
    const int64_t rank = std::ssize(region.output.layout.shape);
    const int64_t across = rank == 1 ? -1 : axesOf(rank, {axis}).back();
    TensorView y =
        stages.temporary({region.type, region.output.layout.withAxis(rank).shape}, across < 0 ? rank : across);
    y.layout = y.layout.selected(axesOf(rank));
    stages.addThrough(y, region, specifierOf(specifyScan, across));
}

}  // namespace

const Creator<Create> kScan{Scan::kName, std::nullopt, createScan};

}  // namespace minnow::impl::gpu
