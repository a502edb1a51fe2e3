#include "converter/lowering/resize.hpp"

#include <algorithm>
#include <cmath>

namespace minnow::impl::converter {
namespace {

/// Returns the input coordinate of each output position, on an axis whose input size is `old`.
Var sourcesOf(Mapping mapping, Var old, const ResizeAxis& resized) {
    const Var size = toFloat64(resized.size);
    const Var outputs = toFloat64(iota(resized.size));
    const auto unscaled = [&](Var x) { return x * resized.bottom / resized.top; };
    switch (mapping) {
        case Mapping::Symmetric: return unscaled(outputs + 0.5) - 0.5 + (old - unscaled(size)) / 2;
        case Mapping::PyTorch: return select(1 < size, unscaled(outputs + 0.5) - 0.5, 0);
        case Mapping::Corners: return outputs * (old - 1) / maximum(size - 1, 1);
        case Mapping::Crop: return select(1 < size, outputs * (old - 1) / (size - 1), (old - 1) / 2);
        case Mapping::Asymmetric: return unscaled(outputs);
        case Mapping::TensorFlowNearest: return unscaled(outputs + 0.5);
        default: return unscaled(outputs + 0.5) - 0.5;
    }
}

/// Returns the whole factor by which the axis is known to grow, or else 0.
int64_t wholeFactor(Var x, const ResizeAxis& resized) {
    const int64_t axis = x.axis(resized.axis);
    const auto& elements = x.builder()[resized.size.id()].elements;
    if (!elements || elements->size() != 1) return 0;
    const Dim factor = elements->at(0) / x.shape()[axis];
    if (!factor.isNumber() || factor * x.shape()[axis] != elements->at(0)) return 0;
    const auto& [a, b] = std::pair(resized.top.constant(), resized.bottom.constant());
    return !a || !b || a->real(0) == b->real(0) * static_cast<double>(factor.number()) ? factor.number() : 0;
}

}  // namespace

ResizeAxis ResizeAxis::to(Var size, Var x, int64_t axis) {
    return {axis, toInteger(size), toFloat64(size), toFloat64(x.size(axis))};
}

ResizeAxis ResizeAxis::by(Var scale, Var x, int64_t axis) {
    const Var old = x.size(axis);
    const bool isWhole = scale.constant() && std::fmod(scale.constant()->real(0), 1) == 0;
    const Var size = isWhole ? old * toInteger(scale) : toInteger(scale * cast(old, scale.type()));
    return {axis, size, toFloat64(scale), toFloat64(x.integer(1))};
}

ResizeOptions resizeOptionsOf(Interpolation kind, bool alignsCorners, bool hasHalfPixels) {
    if (alignsCorners || hasHalfPixels)
        return {alignsCorners ? Mapping::Corners : Mapping::HalfPixel, {kind, Rounding::HalfUp}};
    return {Mapping::Asymmetric, {kind, Rounding::Down}};
}

Var resize(Var x, const std::vector<ResizeAxis>& axes, const ResizeOptions& options) {
    const auto& [mapping, filter, antialiases, adjust] = options;
    const bool isNearest = filter.kind == Interpolation::Nearest;
    std::map<int64_t, Vars> tables;
    for (int64_t i = 0; i < std::ssize(axes); ++i) {
        const ResizeAxis& resized = axes[i];
        if (mapping < Mapping::Crop && wholeFactor(x, resized) == 1) continue;
        Var sources = sourcesOf(mapping, toFloat64(x.size(resized.axis)), resized);
        // A model's scale is a float32, so coordinates are rounded to that precision, at which 6 / 1.2 is exactly 5.
        if (isNearest) sources = toFloat64(cast(sources, DataType::Float32));
        tables[x.axis(resized.axis)] =
            resizeTables(x, resized.axis, toList(adjust ? adjust(i, sources) : sources), filter,
                         antialiases ? std::optional(minimum(resized.top / resized.bottom, 1)) : std::nullopt);
    }
    Resize op{{}, isNearest};
    Vars inputs{x};
    for (const auto& [axis, own] : tables) {
        op.axes.push_back(axis);
        inputs.insert(inputs.end(), own.begin(), own.end());
    }
    return tables.empty() ? x : addFast(op, inputs);
}

Var resampleAxis(Var x, int64_t axis, Var coordinates, const Filter& filter) {
    Vars inputs = resizeTables(x, axis, coordinates, filter);
    inputs.insert(inputs.begin(), x);
    return addFast(Resize{{x.axis(axis)}, filter.kind == Interpolation::Nearest}, inputs);
}

Var sampleGrid(Var x, Var grid, const GridSample& op) {
    return cast(addFast(op, {isFloat(x.type()) ? x : cast(x, DataType::Float32), grid}), x.type());
}

}  // namespace minnow::impl::converter
