// GPU kernels for Resize, GridSample and RoiAlign. Each is a pointwise kernel that adds up a few taps of its input, so
// it takes any layout, and computes the taps once for four channels where those are innermost.

#include "backend/gpu/ops/pointwise.hpp"
#include "embedded/grid_sample_kernel.hpp"
#include "embedded/roi_align_kernel.hpp"

namespace minnow::impl::gpu {
namespace {

/// Loops over at most this many taps are unrolled.
constexpr int64_t kMaxUnrolledTaps = 16;

/// Returns the number of input elements that each output of a Resize reads.
Dim tapsOfResize(const Region& region) {
    const auto& op = std::get<Resize>(region.op);
    Dim taps = 1;
    for (size_t i = 0; !op.isNearest && i < op.axes.size(); ++i)
        taps = min(taps, Dim(kMaxIterations)) * region.inputs[op.weightsInput(i)].layout.shape[1];
    return taps;
}

/// Returns the view of x that has the output's shape, and does not move along `axes`.
Layout heldAlong(Layout x, const Axes& axes, const Shape& shape) {
    for (const int64_t axis : axes) x.strides[axis] = 0;
    x.shape = shape;
    return x;
}

// The body has a loop over the taps of each axis, and each loop weights the sum of the one inside it.
KernelSpec specifyResize(Generator& generator, const Hints& hints) {
    const Region& region = generator.region();
    const auto& op = std::get<Resize>(region.op);
    Pointwise kernel(generator, op.axes);
    kernel.load("load_x", region.inputs[0], [&](const Layout& x) {
        Coordinates seen = eachAxis(x.selected(op.axes));
        seen.insert(seen.begin(), heldAlong(x, op.axes, region.output.layout.shape));
        return seen;
    });
    const Dim taps = tapsOfResize(region);
    const bool isUnrolled = (kMaxUnrolledTaps - taps).isNonNegative();
    std::string starts;
    std::string loops;
    std::string sum = formatted("load_x({}HERE)", joined(axesOf(op.axes.size()), "", [&](int64_t i) {
                                    return formatted("max(min(start{0} + {1}, last{0}), 0), ", i,
                                                     op.isNearest ? "0" : formatted("k{}", i));
                                }));
    for (size_t i = op.axes.size(); i-- > 0;) {
        generator.load(formatted("load_start{}", i), region.inputs[op.startsInput(i)], asElements);
        starts += formatted(
            "    const int at{0} = {1};\n    const int last{0} = {2} - 1;\n"
            "    const int start{0} = min(toInt(load_start{0}(at{0}, 0).low.x), last{0});\n",
            i, kernel.position(op.axes[i]), generator.text(region.inputs[0].layout.shape[op.axes[i]]));
        if (op.isNearest) continue;
        const Input& weights = region.inputs[op.weightsInput(i)];
        generator.load(formatted("load_weight{}", i), weights,
                       [](const Layout& table) { return eachAxis(table.withAxis(2)); });
        const Dim& count = weights.layout.shape[1];
        loops = formatted(
            "    vec4 sum{0} = splat(0.0f);\n    {1} for (int k{0} = 0; k{0} < {2}; ++k{0}) {{\n{3}"
            "    sum{0} += {4} * load_weight{0}(at{0}, k{0}, 0).x;\n    }}\n",
            i, isUnrolled ? "UNROLL" : "", count.isNumber() ? count.text() : generator.text(count), loops, sum);
        sum = formatted("sum{}", i);
    }
    return kernel.finish("resize", formatted("{}{}    return {};\n", starts, loops, sum), hints,
                         2 + static_cast<double>(taps.evaluate(hints.sizes)) / 8, op.isNearest ? 0 : 2 * taps);
}

// The taps of the axes multiply. If they are very many, as when an image shrinks a lot, each axis gets its own launch.
void createResize(Stages& stages, const Region& region) {
    constexpr int64_t kMaxJointTaps = 256;
    const auto& op = std::get<Resize>(region.op);
    if ((kMaxJointTaps - tapsOfResize(region)).isNonNegative()) return stages.add(region, specifyResize);
    TensorView x = region.inputs[0];
    for (size_t i = 0; i < op.axes.size(); ++i) {
        Region pass = region;
        pass.op = Resize{{op.axes[i]}};
        pass.inputs = {{x}, region.inputs[op.startsInput(i)], region.inputs[op.weightsInput(i)]};
        if (i + 1 < op.axes.size()) {
            Shape shape = x.layout.shape;
            shape[op.axes[i]] = region.output.layout.shape[op.axes[i]];
            pass.output = x = stages.temporary({region.type, shape}, region.innermost);
            pass.epilogue = {};
        }
        stages.add(std::move(pass), specifyResize);
    }
}

KernelSpec specifyGridSample(Generator& generator, const Hints& hints) {
    const Region& region = generator.region();
    const auto& op = std::get<GridSample>(region.op);
    const Shape& shape = region.output.layout.shape;
    const Axes spatial = axesOf(shape.size(), {0, 1});
    Pointwise kernel(generator, axesOf(shape.size(), {1}));
    kernel.load("load_x", region.inputs[0],
                [&](const Layout& x) { return Coordinates{heldAlong(x, spatial, shape), x.selected(spatial)}; });
    kernel.load("load_grid", region.inputs[1], [&](const Layout& grid) {
        const int64_t last = std::ssize(shape) - 1;
        return Coordinates{heldAlong(grid.selected(axesOf(last)).withAxis(1), {1}, shape), grid.selected({last})};
    });
    const int taps = op.interpolation == Interpolation::Nearest ? 1 : op.interpolation == Interpolation::Linear ? 2 : 4;
    int64_t allTaps = 1;
    for (size_t i = 0; i < spatial.size(); ++i) allTaps = std::min(allTaps * taps, kMaxIterations);
    generator.define("AXES", spatial.size());
    generator.define("TAPS", taps);
    generator.define("ALL_TAPS", allTaps);
    generator.define("ALIGNS_CORNERS", op.alignsCorners ? 1 : 0);
    generator.defineText("UNROLL_TAPS", allTaps <= kMaxUnrolledTaps ? "UNROLL" : "");
    generator.defineText("SIZES", joined(spatial, ", ", [&](int64_t axis) {
                             return generator.text(region.inputs[0].layout.shape[axis]);
                         }));
    // These follow the order of Rounding and of Border. FOLDED brings a position into the axis, or beyond its edge.
    constexpr const char* kRoundings[] = {"ceil(at - 0.5f)", "floor(at + 0.5f)", "floor(at)", "ceil(at)", "rint(at)"};
    constexpr const char* kBorders[] = {"(i)", "(i)", "MIRRORED(max(i, -(i)), max(2 * size - 2, 1), 0)",
                                        "MIRRORED(max(i, -1 - (i)), max(2 * size, 1), 1)"};
    generator.defineText("NEAREST(at)", kRoundings[static_cast<int>(op.rounding)]);
    generator.defineText("FOLDED(i, size)", kBorders[static_cast<int>(op.border)]);
    generator.define("HAS_ZEROS", op.border == Border::Zeros ? 1 : 0);
    return kernel.finish("grid_sample", embedded::grid_sample_kernel, hints, 2 + static_cast<double>(allTaps) / 8,
                         allTaps * (1 + std::ssize(spatial)));
}

KernelSpec specifyRoiAlign(Generator& generator, const Hints& hints) {
    const Region& region = generator.region();
    const auto& op = std::get<RoiAlign>(region.op);
    const Shape& x = region.inputs[0].layout.shape;
    Pointwise kernel(generator, {0, 2, 3});
    kernel.load("load_x", region.inputs[0], [&](const Layout& layout) {
        Coordinates seen = eachAxis(layout.selected({0, 2, 3}));
        seen.insert(seen.begin(), heldAlong(layout, {0, 2, 3}, region.output.layout.shape));
        return seen;
    });
    generator.load("load_box", region.inputs[1], eachAxis);
    generator.load("load_image", region.inputs[2], asElements);
    generator.faults();
    generator.defineText("BOX", kernel.position(0));
    generator.defineText("BIN", formatted("{}, {}", kernel.position(2), kernel.position(3)));
    generator.defineText("BINS", joined(op.bins));
    generator.defineText("SIZES", formatted("{}, {}", generator.text(x[2]), generator.text(x[3])));
    generator.define("IMAGES", x[0]);
    generator.defineText("SCALE", literal(static_cast<float>(op.scale)).text);
    generator.define("SAMPLES", op.samples);
    generator.define("HALF_PIXEL", op.halfPixel ? 1 : 0);
    generator.define("IS_MAX", op.isMax ? 1 : 0);
    generator.defineText("TERMS(a, b)", op.isMax && !op.interpolatesFirst ? "maximum(a, b)" : "((a) + (b))");
    // The driver may count the loops over the two axes as well.
    constexpr int64_t kPerSample = 4;
    constexpr int64_t kMaxSamples = kMaxIterations / kLanes / kPerSample;
    generator.define("MAX_SAMPLES", kMaxSamples);
    const int64_t side = std::min(op.samples, kMaxIterations);
    return kernel.finish("roi_align", embedded::roi_align_kernel, hints, 4,
                         kPerSample * (side > 0 ? side * side : kMaxSamples));
}

Refusal declineOtherThanFloat32(const Graph& graph, const Node& node) {
    const auto* resize = std::get_if<Resize>(&node.op);
    const DataType type = graph.resultOf(node).type;
    if (type == DataType::Float32 || (resize && resize->isNearest)) return std::nullopt;
    return formatted("no {} kernel for {}", nameOf(node.op), nameOf(type));
}

}  // namespace

const Creator<Create> kResize{Resize::kName, std::nullopt, createResize, declineOtherThanFloat32};
const Creator<Create> kGridSample{GridSample::kName, DataType::Float32, oneStage<specifyGridSample>};
const Creator<Create> kRoiAlign{RoiAlign::kName, std::nullopt, oneStage<specifyRoiAlign>, declineOtherThanFloat32};

}  // namespace minnow::impl::gpu
