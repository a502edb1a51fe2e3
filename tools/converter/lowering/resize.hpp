// Lowers resizing (upsampling, interpolation) and GridSample, for every importer. The coordinate mapping and the filter
// become the tables of one Resize.

#pragma once

#include "converter/lowering/algebra.hpp"
#include "core/composite/resample.hpp"

namespace minnow::impl::converter {

/// A Mapping is the coordinate transformation from an output position to the input. All but the last two leave an axis
/// unchanged if its size stays the same.
enum class Mapping : uint8_t { HalfPixel, Symmetric, PyTorch, Corners, Asymmetric, Crop, TensorFlowNearest };

/// This describes one axis of a resize, whose new size is `size`. The scale is the fraction top / bottom, with both in
/// float64, so that a ratio of sizes stays exact.
struct ResizeAxis {
    int64_t axis;
    Var size;
    Var top;
    Var bottom;

    static ResizeAxis to(Var size, Var x, int64_t axis);
    /// Resizes by a scale. The new size is rounded down.
    static ResizeAxis by(Var scale, Var x, int64_t axis);
};

struct ResizeOptions {
    Mapping mapping;
    Filter filter;
    bool antialiases = false;
    /// If set, this takes the input coordinates `sources` of the axis at `index`, and returns the ones to use instead.
    std::function<Var(int64_t index, Var sources)> adjust{};
};

/// Returns the options for TensorFlow's flags align_corners and half_pixel_centers, which MNN has too.
ResizeOptions resizeOptionsOf(Interpolation kind, bool alignsCorners, bool hasHalfPixels);

/// Resizes the given axes of x. Only the nearest filter accepts integers.
Var resize(Var x, const std::vector<ResizeAxis>& axes, const ResizeOptions& options);

/// Computes y[.., i, ..] = x[.., coordinates[i], ..] at fractional coordinates.
Var resampleAxis(Var x, int64_t axis, Var coordinates, const Filter& filter);

/// Adds a GridSample. Integers are sampled as floats.
Var sampleGrid(Var x, Var grid, const GridSample& op);

}  // namespace minnow::impl::converter
