// Winograd convolution on the GPU, F(2,3) and F(4,3), in three stages: the input transform, one GEMM for each point of
// the transformed tile, and the output transform. The transformed tensors stay in fp32. routes/gemm.cpp offers it.

#include "core/ops/winograd.hpp"

#include "backend/gpu/ops/gemm.hpp"
#include "embedded/winograd_kernel.hpp"

namespace minnow::impl::gpu {
namespace {

/// Returns the kernel of the input transform if `isInput`, and else that of the output transform.
KernelSpec specifyTransform(Generator& generator, const Hints& hints, const Region& conv, int64_t size, bool isInput) {
    const GemmProblem problem = problemOf(conv);
    const Dim down = divideUp(problem.window.down.output, size);
    const Dim across = divideUp(problem.window.across.output, size);
    const Dim& columns = isInput ? problem.depth : problem.columns;
    const std::vector<float> matrix = isInput ? winogradInputs(size) : winogradOutputs(size);
    defineAxes(generator, problem.window);
    generator.define("IS_INPUT", isInput ? 1 : 0);
    generator.define("SIZE", size);
    generator.define("FROM", size + 2);
    generator.define("TO", isInput ? size + 2 : size);
    generator.define("MAPS", problem.maps);
    generator.define("TILES_Y", down);
    generator.define("TILES_X", across);
    generator.define("COLUMNS", columns);
    std::string cases;
    for (size_t i = 0; i < matrix.size(); ++i) {
        if (matrix[i] != 0) cases += formatted("c0 == {} ? {:.8e}f : ", i, matrix[i]);
    }
    generator.function("float", "FACTOR", 1, formatted("    return {}0.0f;\n", cases));
    const Mapping maps = featureMapsOf(conv.op);
    generator.load("load_x", generator.region().inputs[0], isInput ? maps : eachAxis);
    generator.store(isInput ? eachAxis : maps);
    if (!isInput) {
        generator.load("load_input", conv.inputs[0], maps);
        loadConvWeights(generator, "load_w", conv.inputs[1], eachAxis);
        generator.define("DEPTH", problem.depth);
        generator.defineText("QUIET", formatted("{:.8e}f", kWinogradSafeEnergy));
        generator.defineText("CONTRAST", formatted("{:.8e}f", kWinogradMaxEnergyRatio));
    }

    KernelSpec spec{formatted("{}_winograd{}", isInput ? "to" : "from", size), embedded::winograd_kernel, {}};
    const auto points = static_cast<double>((size + 2) * (size + 2));
    const double moved = points + (isInput ? points : static_cast<double>(size * size));
    addFlatVariants(spec, "", problem.maps * down * across * divideUp(columns, kLanes),
                    {1 + points / 12, 10 * points, 0, 4 * moved, static_cast<int64_t>(5 * points)}, hints,
                    isInput ? 0 : (divideUp(problem.depth, kLanes) + 2) * 9 * size * size);
    for (Variant& variant : spec.variants) variant.cost *= hints.isSoftware ? kSlowToCompile : 1;
    return spec;
}

/// Returns the GEMM between the transforms, whose batch is the points of a tile.
KernelSpec specifyPoints(Generator& generator, const Hints& hints, int64_t size) {
    const Region& region = generator.region();
    const Shape& y = region.output.layout.shape;
    const Mapping rows = [](const Layout& x) {
        return Coordinates{x.selected({0}), {}, {}, x.selected({1}), x.selected({2})};
    };
    generator.load("load_x", region.inputs[0], rows);
    loadConvWeights(generator, "load_w", region.inputs[1], eachAxis, winogradWeights(size));
    generator.store(rows);
    return finishGemm(generator, formatted("conv_winograd{}", size),
                      {y[0], 1, {{}, {.input = y[1], .output = y[1]}}, region.inputs[0].layout.shape[2], y[2]}, hints);
}

}  // namespace

bool suitsWinograd(const Schedule& schedule, const Region& region) {
    constexpr int64_t kMinChannels = 32;
    const auto* op = std::get_if<Conv>(&region.op);
    const Input& weights = region.inputs[1];
    const Storage& storage = schedule.storages[weights.storage];
    if (!op || op->groups != 1 || !storage.constant || storage.quantized() || !weights.layout.isStatic()) return false;
    const auto fits = [](const WindowAxis& axis) {
        return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1 &&
               (2 - axis.before - axis.after).isNonNegative();
    };
    const Window2d window = convWindow(region);
    return window.further.empty() && fits(window.down) && fits(window.across) &&
           std::min(weights.layout.shape[0].number(), weights.layout.shape[1].number()) >= kMinChannels;
}

void addWinograd(Stages& stages, const Region& conv, int64_t size) {
    const GemmProblem problem = problemOf(conv);
    const Dim tiles =
        problem.maps * divideUp(problem.window.down.output, size) * divideUp(problem.window.across.output, size);
    const TensorView x = stages.temporary({conv.type, {(size + 2) * (size + 2), tiles, problem.depth}}, 2);
    const TensorView y = stages.temporary({conv.type, {(size + 2) * (size + 2), tiles, problem.columns}}, 2);
    stages.add({conv.op, conv.type, {conv.inputs[0]}, x, 2, {}, conv.nodes},
               specifierOf(specifyTransform, std::cref(conv), size, /*isInput=*/true), 0);
    stages.add({conv.op, conv.type, {{x}, conv.inputs[1]}, y, 2, {}, conv.nodes}, specifierOf(specifyPoints, size),
               conv.flops());
    Region last = conv;
    last.inputs = {{y}, conv.inputs[0], conv.inputs[1]};
    stages.add(last, specifierOf(specifyTransform, std::cref(conv), size, /*isInput=*/false), 0);
}

}  // namespace minnow::impl::gpu
