// Nearest, linear and cubic interpolation, on which Resize, GridSample and RoiAlign are built. Each computes tables of
// indices and weights, and reads the input with a Gather.

#pragma once

#include <functional>

#include "converter/lowering/algebra.hpp"

namespace minnow::impl::converter {

struct Filter {
    enum class Kind : uint8_t { Nearest, Linear, Cubic };
    enum class Rounding : uint8_t { HalfDown, HalfUp, Down, Up, HalfEven };
    Kind kind = Kind::Linear;
    Rounding rounding = Rounding::HalfEven;  ///< Only Nearest uses the rounding.
    double cubic = -0.75;                    ///< This is the coefficient a of Keys' cubic kernel.
    /// If set, taps outside the input get no weight. Otherwise they repeat the edge.
    bool excludesOutside = false;
};

/// Computes y[.., i, ..] = x[.., coordinates[i], ..] at fractional coordinates. For antialiasing, the filter is widened
/// by the inverse of `shrink`, which is at most 1.
Var resampleAxis(Var x, int64_t axis, Var coordinates, const Filter& filter, const std::optional<Var>& shrink = {});

/// A Border says what lies beyond the edge. Reflect mirrors without repeating the edge element, and Symmetric repeats
/// it.
enum class Border : uint8_t { Zeros, Edge, Reflect, Symmetric };

/// Samples x [batch, spatial..., channels]. `batchIndex` and a coordinate for each spatial axis are broadcast against
/// each other, and the result has their shape, then the channels. `combine` joins the weighted taps.
Var sample(Var x, Var batchIndex, const Vars& coordinates, const Filter& filter, Border border,
           Function combine = Function::Add);

/// Computes GridSample of x [batch, channels, spatial...]. The grid is [batch, spatial..., coordinates], where the
/// coordinates run from -1 to 1 and start with that of the last axis. With `corners` (align_corners), -1 and 1 are the
/// centres of the outer elements, and otherwise their outer edges.
Var sampleGrid(Var x, Var grid, Filter::Kind kind, Border border, bool corners,
               Filter::Rounding rounding = Filter::Rounding::HalfEven);

}  // namespace minnow::impl::converter
