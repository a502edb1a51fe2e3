#include <cmath>

#include "backend/gpu/kernels/cost.hpp"
#include "backend/gpu/kernels/windows.hpp"
#include "embedded/product_kernel.hpp"

namespace minnow::impl::gpu {
namespace {

struct Problem {
    Dim batches;
    Dim pictures;
    PictureWindow window;
    Dim depth;
    Dim columns;
};

struct Tile {
    int pixels;
    int vectors;
};

Variant makeVariant(const Problem& problem, Tile tile, Workgroup workgroup, bool usesHalves, const Hints& hints) {
    const auto [across, down, slices] = workgroup;
    const Dim pixels = problem.pictures * problem.window.down.output * problem.window.across.output;
    Variant variant{formatted("#define TILE_M {}\n#define TILE_N {}\n#define SLICED {}\n#define HALVES {}\n",
                              tile.pixels, tile.vectors, slices > 1 ? 1 : 0, usesHalves ? 1 : 0),
                    workgroup,
                    problem.batches * divideUp(pixels, int64_t{down} * tile.pixels) *
                        divideUp(problem.columns, kLanes * across * tile.vectors),
                    slices > 1 ? tile.pixels * tile.vectors : 0};

    variant.usesHalves = usesHalves;
    const auto taps =
        static_cast<double>(furtherTaps(problem.window) * problem.window.down.kernel * problem.window.across.kernel);
    const double steps = taps * static_cast<double>(divideUp(problem.depth.evaluate(hints.sizes), kLanes * slices));
    const double loads = tile.pixels + 4.0 * tile.vectors;
    const double sums = tile.pixels * tile.vectors;
    const double issue = steps * std::max((usesHalves ? 2.5 : 4) * sums + loads, 3 * loads) +
                         sums * (slices > 1 ? 12 : 8) + 10 * tile.pixels + 20;
    const double bytes =
        steps * slices * kVectorBytes * (down * tile.pixels / std::sqrt(taps) + 4.0 * across * tile.vectors);
    variant.cost = estimateCost(variant, {2 + steps * (0.4 + loads / 16) + slices / 32.0, issue, bytes}, hints);
    return variant;
}

/// Completes a kernel whose accessors are defined.
Design finish(Generator& generator, std::string family, const Problem& problem, const Hints& hints) {
    defineWindow(generator, problem.window);
    generator.define("BATCHES", problem.batches);
    generator.define("PICTURES", problem.pictures);
    generator.define("DEPTH", problem.depth);
    generator.define("RAGGED_DEPTH", problem.depth.isMultipleOf(kLanes) ? 0 : 1);
    generator.define("COLUMNS", problem.columns);

    generator.define("HALF_STEPS",
                     std::max<int64_t>(8 / (problem.window.down.kernel * problem.window.across.kernel), 1));
    Design design{std::move(family), embedded::product_kernel, {makeVariant(problem, {1, 1}, {8, 8, 1}, false, hints)}};
    const int64_t depth = divideUp(problem.depth.evaluate(hints.sizes), kLanes);
    for (const Tile tile : {Tile{1, 1}, {2, 1}, {4, 1}, {8, 1}, {2, 2}, {4, 2}, {8, 2}}) {
        for (const int across : {2, 4, 8, 16, 32}) {
            for (const int slices : {1, 2, 4, 8, 16, 32, 64}) {
                for (const int invocations : {16, 64, 128, 256}) {
                    const int down = invocations / across / slices;
                    if (down < 1 || (slices > 1 && (slices >= 2 * depth || invocations < 64))) continue;
                    design.variants.push_back(makeVariant(problem, tile, {across, down, slices}, false, hints));
                    if (generator.mayUseHalves())
                        design.variants.push_back(makeVariant(problem, tile, {across, down, slices}, true, hints));
                }
            }
        }
    }
    return design;
}

/// The tests that a cell lies in the picture, less those that cannot fail.
std::string insideTest(const PictureWindow& window) {
    std::string test = "(true";
    for (const auto& [name, size, axis] : {std::tuple("y", "IN_Y", window.down), {"x", "IN_X", window.across}}) {
        const Dim last = (axis.output - 1) * axis.stride - axis.before + (axis.kernel - 1) * axis.dilation;
        if (axis.before != 0) test += formatted(" && {} >= 0", name);
        if (!(axis.input - 1 - last).isNonNegative()) test += formatted(" && {} < {}", name, size);
    }
    return test + ")";
}

Design designConv(Generator& generator, const Hints& hints) {
    const Region& region = generator.region();
    const auto& op = std::get<Conv>(region.op);
    const Shape& weights = region.inputs[1].layout.shape;
    const Dim columns = weights[0] / op.groups;
    if (op.groups > 1 && (weights[1] == 1 || !columns.isMultipleOf(kLanes)))
        return designChannelwiseConv(generator, hints);

    // From a picture with groups * size channels to (group, picture, y, x, size).
    const auto byGroup = [&](const Layout& picture, const Dim& size) {
        const Coordinates all = pictureCoordinates(picture);
        const Layout channels = all[3].split(0, op.groups, size);
        return Coordinates{channels.selected({0}), all[0], all[1], all[2], channels.selected({1})};
    };
    generator.load("load_x", region.inputs[0],
                   [&](const Layout& x) { return byGroup(asPicture(x, op.window), weights[1]); });
    loadConvWeights(generator, [&](const Layout& w) { return byGroup(w, columns); });
    generator.store([&](const Layout& y) { return byGroup(asPicture(y, op.window), columns); });
    const PictureWindow window = convWindow(region);
    generator.defineText("IS_INSIDE(y, x)", insideTest(window));
    const Dim pictures = product(pictureCoordinates(asPicture(region.output.layout, op.window))[0].shape);
    return finish(generator, "conv", {op.groups, pictures, window, weights[1], columns}, hints);
}

Refusal declineDynamicWeights(const Graph& graph, const Node& node) {
    return isStatic(graph.values[node.inputs[1]].shape) ? std::nullopt : Refusal("the weights' shape is dynamic");
}

Design designMatMul(Generator& generator, const Hints& hints) {
    const Region& region = generator.region();
    const Shape& shape = region.output.layout.shape;
    const Placed& b = region.inputs[1];
    const auto last = std::ssize(shape) - 1;

    // Where one matrix b serves them all, the batch is just more rows.
    const bool shared = product(std::span(b.layout.shape).first(b.layout.rank() - 2)) == 1;
    const Axes batch = shared ? Axes{} : axesOf(last - 1);
    const Axes rows = axesOf(last, batch);
    const auto coordinatesOf = [&](const Axes& down) {
        return [&, down](const Layout& layout) {
            Shape full(shape.begin(), shape.end() - 2);
            full.insert(full.end(), layout.shape.end() - 2, layout.shape.end());
            const Layout all = layout.broadcast(full);
            return Coordinates{all.selected(batch), {}, {}, all.selected(down), all.selected({last})};
        };
    };
    generator.load("load_x", region.inputs[0], coordinatesOf(rows));
    generator.loadWeights("load_w", b, axesOf(b.layout.rank()), coordinatesOf({last - 1}));
    generator.store(coordinatesOf(rows));
    generator.defineText("IS_INSIDE(y, x)", "true");

    const Layout& y = region.output.layout;
    const Dim count = product(y.selected(rows).shape);
    const PictureWindow window{{}, {.input = count, .output = count}};
    return finish(generator, "matmul",
                  {product(y.selected(batch).shape), 1, window, b.layout.shape.end()[-2], shape.back()}, hints);
}

}  // namespace

const Creator<Create> kConv{Conv::kName, DataType::Float32, oneStage<designConv>, declineDynamicWeights};
const Creator<Create> kMatMul{MatMul::kName, DataType::Float32, oneStage<designMatMul>};

}  // namespace minnow::impl::gpu
