// The GPU kernel for TopK. It ranks each element by counting those that beat it, and writes the indices of the first k
// to a dense temporary. A second launch applies the epilogue.

#include "backend/gpu/tuning/cost.hpp"
#include "embedded/top_k_kernel.hpp"

namespace minnow::impl::gpu {
namespace {

KernelSpec specifyTopK(Generator& generator, const Hints& hints) {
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
    KernelSpec spec{"top_k", embedded::top_k_kernel, {}};
    const auto loads =
        static_cast<double>(std::min(count.evaluate(hints.sizes), 64 * kept.evaluate(hints.sizes))) / kLanes;
    for (const int tile : {1, 16}) {
        if (tile > 1 && (kMaxIterations - count / kLanes - 1).isNonNegative()) continue;
        addFlatVariants(spec, formatted("#define TILE {}\n", tile), product(x.layout.shape),
                        {1 + loads / 8, 32 * (loads + tile - 1)}, hints, divideUp(count, kLanes * tile));
    }
    for (const int slices : {8, 32}) {
        Variant variant{"#define TILE 1\n#define SLICED\n",
                        {slices, 128 / slices, 1},
                        divideUp(product(x.layout.shape), 128 / slices),
                        1};
        variant.iterations = divideUp(count, kLanes * slices) + slices;
        // A slice stops early only when its own count reaches k.
        const auto share = std::min(loads, static_cast<double>(divideUp(count.evaluate(hints.sizes), kLanes * slices)));
        variant.cost = estimateCost(variant, {1 + share / 8, 32 * share + slices}, hints);
        spec.variants.push_back(std::move(variant));
    }
    return spec;
}

void createTopK(Stages& stages, const Region& region) {
    const Shape& shape = region.output.layout.shape;
    stages.addThrough(stages.temporary({region.type, shape}, std::ssize(shape) - 1, 1), region, specifyTopK);
}

}  // namespace

const Creator<Create> kTopK{TopK::kName, std::nullopt, createTopK};

}  // namespace minnow::impl::gpu
