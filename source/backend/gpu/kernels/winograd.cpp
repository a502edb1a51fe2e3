#include "core/ops/winograd.hpp"

#include "backend/gpu/kernels/product.hpp"
#include "embedded/winograd_kernel.hpp"

// Three stages: the tiles to their points, one product for each point, and back. The points stay in fp32.

namespace minnow::impl::gpu {
namespace {

Design designTransform(Generator& generator, const Hints& hints, const Region& conv, int64_t size, bool toPoints) {
    const Problem problem = problemOf(conv);
    const Dim down = divideUp(problem.window.down.output, size);
    const Dim across = divideUp(problem.window.across.output, size);
    const Dim& columns = toPoints ? problem.depth : problem.columns;
    const std::vector<float> matrix = toPoints ? winogradInputs(size) : winogradOutputs(size);
    defineAxes(generator, problem.window);
    generator.define("TO_POINTS", toPoints ? 1 : 0);
    generator.define("SIZE", size);
    generator.define("FROM", size + 2);
    generator.define("TO", toPoints ? size + 2 : size);
    generator.define("PICTURES", problem.pictures);
    generator.define("TILES_Y", down);
    generator.define("TILES_X", across);
    generator.define("COLUMNS", columns);
    std::string factors;
    for (size_t i = 0; i < matrix.size(); ++i) {
        if (matrix[i] != 0) factors += formatted("c0 == {} ? {:.8e}f : ", i, matrix[i]);
    }
    generator.function("float", "FACTOR", 1, formatted("    return {}0.0f;\n", factors));
    const Mapping pictures = picturesOf(conv.op);
    generator.load("load_x", generator.region().inputs[0], toPoints ? pictures : eachAxis);
    generator.store(toPoints ? eachAxis : pictures);
    if (!toPoints) {
        generator.load("load_input", conv.inputs[0], pictures);
        loadConvWeights(generator, "load_w", conv.inputs[1], eachAxis);
        generator.define("DEPTH", problem.depth);
        generator.defineText("QUIET", formatted("{:.8e}f", kWinogradQuiet));
        generator.defineText("CONTRAST", formatted("{:.8e}f", kWinogradContrast));
    }

    Design design{formatted("{}_winograd{}", toPoints ? "to" : "from", size), embedded::winograd_kernel, {}};
    const auto points = static_cast<double>((size + 2) * (size + 2));
    const double moved = points + (toPoints ? points : static_cast<double>(size * size));
    addFlatVariants(design, "", problem.pictures * down * across * divideUp(columns, kLanes),
                    {1 + points / 12, 10 * points, 0, 4 * moved, static_cast<int64_t>(5 * points)}, hints,
                    toPoints ? 0 : (divideUp(problem.depth, kLanes) + 2) * 9 * size * size);
    for (Variant& variant : design.variants) variant.cost *= hints.isSoftware ? kSlowToCompile : 1;
    return design;
}

Design designPoints(Generator& generator, const Hints& hints, int64_t size) {
    const Region& region = generator.region();
    const Shape& y = region.output.layout.shape;
    const Mapping rows = [](const Layout& x) {
        return Coordinates{x.selected({0}), {}, {}, x.selected({1}), x.selected({2})};
    };
    generator.load("load_x", region.inputs[0], rows);
    loadConvWeights(generator, "load_w", region.inputs[1], eachAxis, winogradWeights(size));
    generator.store(rows);
    return finishProduct(generator, formatted("conv_winograd{}", size),
                         {y[0], 1, {{}, {.input = y[1], .output = y[1]}}, region.inputs[0].layout.shape[2], y[2]},
                         hints);
}

}  // namespace

bool suitsWinograd(const Schedule& schedule, const Region& region) {
    constexpr int64_t kLeastChannels = 32;
    const auto* op = std::get_if<Conv>(&region.op);
    const Input& weights = region.inputs[1];
    const Storage& storage = schedule.storages[weights.storage];
    if (!op || op->groups != 1 || !storage.constant || storage.packing() || !weights.layout.isStatic()) return false;
    const auto fits = [](const WindowAxis& axis) {
        return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1 &&
               (2 - axis.before - axis.after).isNonNegative();
    };
    const PictureWindow window = convWindow(region);
    return window.further.empty() && fits(window.down) && fits(window.across) &&
           std::min(weights.layout.shape[0].number(), weights.layout.shape[1].number()) >= kLeastChannels;
}

void addWinograd(Stages& stages, const Region& conv, int64_t size) {
    const Problem problem = problemOf(conv);
    const Dim tiles =
        problem.pictures * divideUp(problem.window.down.output, size) * divideUp(problem.window.across.output, size);
    const Placed x = stages.temporary({conv.type, {(size + 2) * (size + 2), tiles, problem.depth}}, 2);
    const Placed y = stages.temporary({conv.type, {(size + 2) * (size + 2), tiles, problem.columns}}, 2);
    const auto transform = [&conv, size](bool toPoints) {
        return [=, &conv](Generator& generator, const Hints& hints) {
            return designTransform(generator, hints, conv, size, toPoints);
        };
    };
    stages.add({conv.op, conv.type, {conv.inputs[0]}, x, 2, {}, conv.nodes}, transform(true), 0);
    stages.add(
        {conv.op, conv.type, {{x}, conv.inputs[1]}, y, 2, {}, conv.nodes},
        [size](Generator& generator, const Hints& hints) { return designPoints(generator, hints, size); },
        conv.flops());
    stages.add({conv.op,
                conv.type,
                {{y}, conv.inputs[0], conv.inputs[1]},
                conv.output,
                conv.innermost,
                conv.epilogue,
                conv.nodes},
               transform(false), 0);
}

}  // namespace minnow::impl::gpu
