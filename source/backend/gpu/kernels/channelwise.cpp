#include <cmath>

#include "backend/gpu/kernels/cost.hpp"
#include "backend/gpu/kernels/windows.hpp"
#include "embedded/channelwise_kernel.hpp"

namespace minnow::impl::gpu {
namespace {

/// Each of `groups` groups of input channels gives an equal share of the output's.
Design finish(Generator& generator, std::string family, const PictureWindow& window, const Dim& groups,
              const Dim& depth, const Hints& hints) {
    const Region& region = generator.region();
    const Mapping pictures = picturesOf(region.op);
    Shape y;
    for (const Layout& coordinate : pictures(region.output.layout)) y.push_back(product(coordinate.shape));
    defineWindow(generator, window);
    generator.defineText("UNROLL_TAPS", std::max(window.down.kernel, window.across.kernel) <= 7 ? "UNROLL" : "");
    generator.define("PICTURES", y[0]);
    generator.define("COLUMNS", y[3]);
    generator.define("DEPTH", depth.number());
    generator.load("load_x", region.inputs[0], [&](const Layout& layout) {
        const Coordinates x = pictures(layout);
        const Layout channels = x[3].split(0, groups, depth);
        const Layout outputs =
            channels.selected({0}).withAxis(1).broadcast({groups, y[3] == groups ? 1 : y[3] / groups});
        return Coordinates{x[0], x[1], x[2], channels.selected({1}), outputs};
    });
    generator.store(pictures);

    Design design{std::move(family), embedded::channelwise_kernel, {}};
    const auto rows = static_cast<double>(furtherTaps(window) * window.down.kernel * depth.evaluate(hints.sizes));
    for (const int tile : {1, 2, 4}) {
        const auto loads = static_cast<double>(2 * window.across.kernel + (tile - 1) * window.across.stride);
        const Dim items = y[0] * y[1] * divideUp(y[2], tile) * divideUp(y[3], kLanes);
        const Effort effort{1 + rows * loads / 16, 4 * rows * loads + 16 * tile, 0, rows * loads};
        addFlatVariants(design, formatted("#define TILE {}\n", tile), items, effort, hints);
    }
    return design;
}

Design designPool(Generator& generator, const Hints& hints) {
    const Region& region = generator.region();
    const auto& op = std::get<Pool>(region.op);
    const Shape& x = region.inputs[0].layout.shape;
    const PictureWindow window = slideOverPicture(op.window, op.kernel, x);
    const bool isMax = op.kind == Pool::Kind::Max;
    const bool countsPadding = op.kind == Pool::Kind::AveragePadded;
    generator.defineText("START", literal(isMax ? -INFINITY : 0).text);
    generator.defineText(
        "TAP(a, b, w)",
        generator.apply(isMax ? Function::Max : Function::Add, region.type, {{"a", region.type}, {"b", region.type}})
            .text);
    generator.defineText("load_w(ky, kx, c, o)", "START");
    generator.define("AVERAGES", isMax || op.kind == Pool::Kind::Sum ? 0 : 1);
    for (const auto& [suffix, axis] : {std::pair("Y", window.down), {"X", window.across}}) {
        generator.define(formatted("FROM_{}", suffix), countsPadding ? axis.before * -1 : 0);
        generator.define(formatted("TO_{}", suffix), countsPadding ? axis.input + axis.after : axis.input);
    }
    defineSourcePicture(generator, "countedPicture", window, countsPadding);
    return finish(generator, familyOf(op), window, x[channelAxis(op.window)], 1, hints);
}

}  // namespace

Design designChannelwiseConv(Generator& generator, const Hints& hints) {
    const Region& region = generator.region();
    const Dim& depth = region.inputs[1].layout.shape[1];
    generator.defineText("START", literal(0.0F).text);
    generator.defineText("TAP(sum, x, w)", "sum + (x) * w");
    generator.define("AVERAGES", 0);
    loadConvWeights(generator, "load_w", region.inputs[1], pictureCoordinates);
    return finish(generator, depth == 1 ? "depthwise" : "grouped_conv", convWindow(region),
                  std::get<Conv>(region.op).groups, depth, hints);
}

const Creator<Create> kPool{Pool::kName, DataType::Float32, oneStage<designPool>};

}  // namespace minnow::impl::gpu
