#include "backend/gpu/kernels/cost.hpp"
#include "core/reference/reference.hpp"
#include "embedded/cumulate_kernel.hpp"
#include "embedded/top_k_kernel.hpp"

namespace minnow::impl::gpu {

// The ops that go through each line along one axis in order.
namespace {

/// Vectors run along the axis `across`, or along none if that is -1.
Design designCumulate(Generator& generator, const Hints& hints, int64_t across) {
    const Region& region = generator.region();
    const auto& op = std::get<Cumulate>(region.op);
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
    generator.defineText(
        "COMBINE(a, b)",
        generator.apply(op.multiplies ? Function::Mul : Function::Add, region.type, {{"a", held}, {"b", held}}).text);
    generator.load("load_x", region.inputs[0], mapping);
    generator.store(mapping);
    Design design{op.multiplies ? "cumulative_product" : "cumulative_sum", embedded::cumulate_kernel, {}};
    for (const auto& [outputs, slices] : {std::pair(64, 1), {16, 8}, {4, 32}, {1, 128}}) {
        const int sliced = slices > 1 ? 1 : 0;
        Variant variant{formatted("#define SLICED {}\n", sliced),
                        {outputs, slices, 1},
                        divideUp(product(y[0].shape) * divideUp(product(y[2].shape), kLanes), outputs),
                        sliced * (isHeldAsReal(held) ? 1 : 2)};
        variant.iterations = divideUp(y[1].shape[0], slices) * (1 + sliced) + slices;
        const auto loads = static_cast<double>(divideUp(y[1].shape[0].evaluate(hints.sizes), slices) * (1 + sliced));
        variant.cost = estimateCost(variant, {1 + loads / 2, 8 * loads + 2 * slices}, hints);
        design.variants.push_back(std::move(variant));
    }
    return design;
}

void createCumulate(Stages& stages, const Region& region) {
    const int64_t axis = std::get<Cumulate>(region.op).axis;
    const auto designer = [](int64_t across) {
        return [=](Generator& generator, const Hints& hints) { return designCumulate(generator, hints, across); };
    };
    if (region.innermost != axis) return stages.add(region, designer(region.innermost));
    const int64_t rank = std::ssize(region.output.layout.shape);
    const int64_t across = rank == 1 ? -1 : axesOf(rank, {axis}).back();
    Placed y = stages.temporary({region.type, region.output.layout.withAxis(rank).shape}, across < 0 ? rank : across);
    y.layout = y.layout.selected(axesOf(rank));
    stages.addThrough(y, region, designer(across));
}

Design designTopK(Generator& generator, const Hints& hints) {
    const Region& region = generator.region();
    const auto& op = std::get<TopK>(region.op);
    const Input& x = region.inputs[0];
    const Mapping vectors = [&](const Layout& layout) { return rowsAndColumns(layout, op.axis); };
    const Mapping elements = [&](const Layout& layout) {
        return Coordinates{vectors(layout)[0], vectors(layout)[1], {}};
    };
    const Dim& count = x.layout.shape[op.axis];
    const Dim& kept = region.output.layout.shape[op.axis];
    generator.define("LINES", product(vectors(x.layout)[0].shape));
    generator.define("COUNT", count);
    generator.define("KEPT", kept);
    generator.defineText(
        "KEYS(element)",
        formatted("flipped({0}, {1}, {1})", keysOf({"element", generator.typeOf(x)}).text, op.largest ? "0u" : "~0u"));
    generator.load("load_x", x, vectors);
    generator.load("load_element", x, elements);
    generator.store(elements, true);
    Design design{"top_k", embedded::top_k_kernel, {}};
    const auto loads =
        static_cast<double>(std::min(count.evaluate(hints.sizes), 64 * kept.evaluate(hints.sizes))) / kLanes;
    for (const int tile : {1, 16}) {
        if (tile > 1 && (kMostIterations - count / kLanes - 1).isNonNegative()) continue;
        addFlatVariants(design, formatted("#define TILE {}\n", tile), product(x.layout.shape),
                        {1 + loads / 8, 32 * (loads + tile - 1)}, hints, divideUp(count, kLanes * tile));
    }
    return design;
}

void createTopK(Stages& stages, const Region& region) {
    const Shape& shape = region.output.layout.shape;
    stages.addThrough(stages.temporary({region.type, shape}, std::ssize(shape) - 1, 1), region, designTopK);
}

}  // namespace

const Creator<Create> kCumulate{Cumulate::kName, std::nullopt, createCumulate};
const Creator<Create> kTopK{TopK::kName, std::nullopt, createTopK};

}  // namespace minnow::impl::gpu
