// Lowers MNN's ops that interpolate or pool at computed coordinates: Interp (resize), GridSample, ROIAlign and
// ROIPooling.

#include "converter/lowering/resize.hpp"
#include "converter/lowering/roi.hpp"
#include "converter/mnn/scope.hpp"

namespace minnow::impl::mnn {
namespace {

Filter filterOf(const wire::Interp& p) {
    if (p.filter() < 1 || p.filter() > 4) unsupported("the resizeType {} is not supported", p.filter());
    const auto kind = p.filter() == 2   ? Interpolation::Linear
                      : p.filter() == 3 ? Interpolation::Cubic
                                        : Interpolation::Nearest;
    return {kind, p.filter() == 4 ? Rounding::HalfDown : Rounding::Down, p.cubic()};
}

Mapping mappingOf(const wire::Interp& p) {
    switch (p.mapping()) {
        case wire::Mapping::ByFlags:
            if (p.has_half_pixels() && p.filter() != 1) return Mapping::HalfPixel;
            return p.aligns_corners() ? Mapping::Corners : Mapping::Asymmetric;
        case wire::Mapping::Corners: return Mapping::Corners;
        case wire::Mapping::HalfPixel: return Mapping::HalfPixel;
        case wire::Mapping::PyTorch: return Mapping::PyTorch;
        case wire::Mapping::Asymmetric: return Mapping::Asymmetric;
        case wire::Mapping::TensorFlowNearest: return Mapping::TensorFlowNearest;
        default: unsupported("the mapping TensorflowCropAndResize is not supported");
    }
}

/// In a static model, MNN has precomputed the input coordinates as a scale and an offset for each axis.
Var interpStatically(Operator& n) {
    const auto& p = n.parameter<wire::Interp>();
    const Sizes sizes = n.scope().staticSizes(n.table(), 0);
    const std::array scales{p.scale_x(), p.scale_y(), p.scale_z()};
    const std::array offsets{p.offset_x(), p.offset_y(), p.offset_z()};
    Var x = n[0];
    if (x.rank() != std::ssize(sizes) || x.rank() > 5)
        invalid("it cannot turn {} into {}", toText(x.shape()), toText(sizes));
    for (int64_t axis = 2; axis < x.rank(); ++axis) {
        const int64_t i = std::max<int64_t>(x.rank(), 4) - 1 - axis;
        const Var sources = cast(iota(x.integer(sizes[axis])), DataType::Float32) * scales[i] + offsets[i];
        x = resampleAxis(x, axis, cast(sources, DataType::Float64), filterOf(p));
    }
    return x;
}

/// A second input holds a size or a float scale for every axis, or else only the height and the width.
Results interp(Operator& n) {
    if (n.scope().isStatic()) return interpStatically(n);
    const auto& p = n.parameter<wire::Interp>();
    const Var x = n[0];
    const bool hasSizes = p.width() != 0 && p.height() != 0;
    const Var given =
        n.has(1)   ? toList(n[1])
        : hasSizes ? x.integers({p.depth(), p.height(), p.width()})
                   : x.constant(Tensor::ofReals(DataType::Float32, {3}, {p.scale_z(), p.scale_y(), p.scale_x()}));
    const bool hasScales = isFloat(given.type()) && (!n.has(1) || given.shape()[0] == x.rank());
    std::vector<ResizeAxis> axes;
    for (int64_t i = 2 - x.rank(); i < 0; ++i) {
        const int64_t axis = n.hasChannelsLast() ? i - 1 : i;
        const Var amount = toList(pick(given, 0, i));
        const ResizeAxis resized = (hasScales ? ResizeAxis::by : ResizeAxis::to)(amount, x, axis);
        // Scales in the parameter only determine the output sizes. The coordinates then use the ratio of the sizes.
        axes.push_back(hasScales && !n.has(1) ? ResizeAxis::to(resized.size, x, axis) : resized);
    }
    return resize(x, axes, {mappingOf(p), filterOf(p)});
}

Results gridSample(Operator& n) {
    const auto& p = n.parameter<wire::GridSample>();
    if (p.is_gradient()) unsupported("the field \"backward\" is not supported");
    const Border mirror = p.aligns_corners() ? Border::Reflect : Border::Symmetric;
    const Border border = p.border() == wire::Border::Zeros  ? Border::Zeros
                          : p.border() == wire::Border::Edge ? Border::Edge
                                                             : mirror;
    n.order = n.input(0).order;
    return sampleGrid(n[0], n[1],
                      {p.is_nearest() ? Interpolation::Nearest : Interpolation::Linear, border, p.aligns_corners(),
                       Rounding::HalfUp});
}

const wire::Roi& roiOf(Operator& n) {
    const auto& p = n.parameter<wire::Roi>();
    if (p.is_gradient()) unsupported("the field \"outputGrad\" is not supported");
    if (n[0].rank() != 4 || n.hasChannelsLast()) invalid("it needs a feature map with its channels first");
    n.order = n.input(0).order;
    return p;
}

/// Each box's index in the batch is in a third input, or else precedes its corners.
Results roiAlignOp(Operator& n) {
    const wire::Roi& p = roiOf(n);
    const Var rois = flatten(n[1], 1);
    return addFast(
        RoiAlign{
            {p.height(), p.width()}, p.scale(), std::max(p.samples(), 0), p.has_half_pixels(), !p.averages(), true},
        {n[0], n.has(2) ? rois : slice(rois, 1, 1, kEnd), toInteger(n.has(2) ? toList(n[2]) : pick(rois, 1, 0))});
}

Results roiPoolOp(Operator& n) {
    const wire::Roi& p = roiOf(n);
    return roiPool(n[0], flatten(n[1], 1), {p.height(), p.width()}, p.scale());
}

}  // namespace

const Lowerings kResamplingOps = {
    {Kind::GridSample, gridSample},
    {Kind::Interp, interp},
    {Kind::ROIAlign, roiAlignOp},
    {Kind::ROIPooling, roiPoolOp},
};

}  // namespace minnow::impl::mnn
