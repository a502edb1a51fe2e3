// Nearest, linear and cubic interpolation: the tables that a Resize takes, and the sampling by Gathers into which
// GridSample and RoiAlign decompose.

#pragma once

#include "core/graph/algebra.hpp"

namespace minnow::impl::composite {

struct Filter {
    Interpolation kind = Interpolation::Linear;
    Rounding rounding = Rounding::HalfEven;  ///< Only Nearest uses the rounding.
    double cubic = -0.75;                    ///< This is the coefficient a of Keys' cubic kernel.
    /// If set, taps outside the input get no weight. Otherwise they repeat the edge.
    bool excludesOutside = false;
};

/// Returns a Resize's tables for sampling an axis of x at fractional coordinates: the starts, and the weights unless
/// the filter is Nearest. For antialiasing, the filter is widened by the inverse of `shrink`, which is at most 1.
Vars resizeTables(Var x, int64_t axis, Var coordinates, const Filter& filter, const std::optional<Var>& shrink = {});

/// Samples x [batch, spatial..., channels]. `batchIndex` and a coordinate for each spatial axis are broadcast against
/// each other, and the result has their shape, then the channels. `combine` joins the weighted taps.
Var sample(Var x, Var batchIndex, const Vars& coordinates, const Filter& filter, Border border,
           Function combine = Function::Add);

}  // namespace minnow::impl::composite
