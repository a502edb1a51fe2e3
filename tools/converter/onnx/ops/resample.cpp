// Lowers the ops that interpolate a feature map: Resize, Upsample, GridSample, AffineGrid, RoiAlign and MaxRoiPool.
// This file reads their attributes, and lowering/ has the algorithms.

#include "converter/lowering/quantization.hpp"
#include "converter/lowering/resize.hpp"
#include "converter/lowering/roi.hpp"
#include "converter/onnx/ops/ops.hpp"

namespace minnow::impl::onnx {
namespace {

Interpolation filterKind(SourceNode& n, Interpolation fallback) {
    if (!n.has("mode")) return fallback;
    return n.choice<Interpolation>("mode", {{"nearest", Interpolation::Nearest},
                                            {"linear", Interpolation::Linear},
                                            {"bilinear", Interpolation::Linear},
                                            {"cubic", Interpolation::Cubic},
                                            {"bicubic", Interpolation::Cubic}});
}

std::optional<Var> nonEmpty(const std::optional<Var>& list) {
    return list && product(list->shape()) != 0 ? list : std::nullopt;
}

std::vector<ResizeAxis> stretchesOf(SourceNode& n, const Axes& axes, bool isOld) {
    const Var x = n[0];
    std::optional<Var> scales = n.has("scales") ? n.constant(n.tensor("scales")) : nonEmpty(n.optional(isOld ? 1 : 2));
    const std::optional<Var> sizes = nonEmpty(n.optional(3));
    if (scales.has_value() == sizes.has_value()) invalid("it needs either scales or sizes");
    if (const Shape shape = (sizes ? sizes : scales)->shape(); shape != Shape{std::ssize(axes)})
        invalid("it needs {} scales or sizes, not {}", axes.size(), toText(shape));
    const auto fit = n.choice<std::optional<Reduce::Kind>>(
        "keep_aspect_ratio_policy",
        {{"stretch", std::nullopt}, {"not_larger", Reduce::Kind::Min}, {"not_smaller", Reduce::Kind::Max}});
    std::vector<ResizeAxis> stretches;
    for (int64_t i = 0; i < std::ssize(axes); ++i) {
        if (sizes && fit) {
            const Var scale =
                reduce(*fit, toFloat64(*sizes) / toFloat64(gather(x.sizes(), 0, {x.integers(axes)})), {0});
            stretches.push_back({axes[i], toInteger(scale * toFloat64(x.size(axes[i])) + 0.5), scale, scale.scalar(1)});
        } else {
            stretches.push_back(sizes ? ResizeAxis::to(at(*sizes, i), x, axes[i])
                                      : ResizeAxis::by(at(*scales, i), x, axes[i]));
        }
    }
    return stretches;
}

Items resizeOp(SourceNode& n) {
    const bool isOld = n.opset() < 11 || qualifiedOp(n.proto()) == "Upsample";
    Filter filter{filterKind(n, Interpolation::Nearest), Rounding::Down, n.real("cubic_coeff_a", -0.75),
                  n.flag("exclude_outside")};
    Mapping mapping = Mapping::Asymmetric;
    if (!isOld) {
        filter.rounding = n.choice<Rounding>("nearest_mode", {{"round_prefer_floor", Rounding::HalfDown},
                                                              {"round_prefer_ceil", Rounding::HalfUp},
                                                              {"floor", Rounding::Down},
                                                              {"ceil", Rounding::Up}});
        mapping =
            n.choice<Mapping>("coordinate_transformation_mode", {{"half_pixel", Mapping::HalfPixel},
                                                                 {"half_pixel_symmetric", Mapping::Symmetric},
                                                                 {"pytorch_half_pixel", Mapping::PyTorch},
                                                                 {"align_corners", Mapping::Corners},
                                                                 {"asymmetric", Mapping::Asymmetric},
                                                                 {"tf_crop_and_resize", Mapping::Crop},
                                                                 {"tf_half_pixel_for_nn", Mapping::TensorFlowNearest}});
    }
    const bool antialiases = n.flag("antialias");
    const double outside = n.real("extrapolation_value", 0);
    const Axes axes = n.integers("axes", axesOf(n[0].rank()));
    const std::vector<ResizeAxis> stretches = stretchesOf(n, axes, isOld);
    const bool isNearest = filter.kind == Interpolation::Nearest;
    Vars inside;
    const auto adjust = [&](int64_t i, Var sources) {
        // Before opset 11, a shrinking axis rounds up.
        if (isNearest && isOld) return select(stretches[i].top < stretches[i].bottom, ceil(sources), sources);
        if (mapping != Mapping::Crop) return sources;
        const Var last = toFloat64(n[0].size(axes[i])) - 1;
        const Var start = toFloat64(at(n[1], i));
        sources = start * last + sources * (toFloat64(at(n[1], std::ssize(axes) + i)) - start);
        inside.push_back(alongAxis(0 <= sources && sources <= last, n[0].axis(axes[i]), n[0].rank()));
        return sources;
    };
    Var y = resize(isNearest || isFloat(n[0].type()) ? n[0] : cast(n[0], DataType::Float32), stretches,
                   {mapping, filter, antialiases, adjust});
    for (const Var& isInside : inside) y = select(isInside, y, outside);
    return y.type() == n[0].type() ? y : quantize(y, {y.scalar(1)}, n[0].type());
}

Items gridSample(SourceNode& n) {
    const bool corners = n.flag("align_corners");
    const auto border =
        n.choice<Border>("padding_mode", {{"zeros", Border::Zeros},
                                          {"border", Border::Edge},
                                          {"reflection", corners ? Border::Reflect : Border::Symmetric}});
    return sampleGrid(n[0], n[1], {filterKind(n, Interpolation::Linear), border, corners});
}

Items affineGrid(SourceNode& n) {
    const Var theta = n[0];
    const bool corners = n.flag("align_corners");
    const Var sizes = slice(n[1], 0, 2, kEnd);
    const int64_t count = sizes.shape()[0].number();
    Vars planes{expand(theta.scalar(1), {sizes})};
    for (int64_t i = 0; i < count; ++i) {
        const Var size = cast(at(sizes, i), theta.type());
        const Var indices = cast(iota(at(sizes, i)), theta.type());
        const Var coordinates = corners ? 2 * indices / maximum(size - 1, 1) - 1 : (2 * indices + 1) / size - 1;
        planes.insert(planes.begin(), expand(alongAxis(coordinates, i, count), {sizes}));
    }
    const Var points = matmul(mergeAxes(stack(planes, -1), 0, count), moveAxis(theta, -1, -2));
    return reshape(points, {theta.size(0), sizes, theta.integers({count})});
}

Items roiAlignOp(SourceNode& n) {
    const bool halfPixel =
        n.has("coordinate_transformation_mode")
            ? n.choice<bool>("coordinate_transformation_mode", {{"half_pixel", true}, {"output_half_pixel", false}})
            : n.opset() >= 16;
    return addFast(RoiAlign{{n.integer("output_height", 1), n.integer("output_width", 1)},
                            n.real("spatial_scale", 1),
                            std::max<int64_t>(n.integer("sampling_ratio", 0), 0),
                            halfPixel,
                            n.choice<bool>("mode", {{"avg", false}, {"max", true}})},
                   {n[0], n[1], toInteger(n[2])});
}

Items maxRoiPool(SourceNode& n) {
    const Sizes bins = n.integers("pooled_shape");
    if (bins.size() != 2) invalid("the pooled_shape must be two numbers");
    return roiPool(n[0], n[1], {bins[0], bins[1]}, n.real("spatial_scale", 1));
}

}  // namespace

const Lowerings kResampleOps = {
    {"AffineGrid", affineGrid}, {"GridSample", gridSample}, {"MaxRoiPool", maxRoiPool},
    {"Resize", resizeOp},       {"RoiAlign", roiAlignOp},   {"Upsample", resizeOp},
};

}  // namespace minnow::impl::onnx
