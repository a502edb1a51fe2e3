#pragma once

#include <functional>

#include "converter/lowering/algebra.hpp"

namespace minnow::impl::converter {

// Reading a tensor between its elements: tables of indices and weights, and a Gather.

struct Filter {
    enum class Kind : uint8_t { Nearest, Linear, Cubic };
    enum class Rounding : uint8_t { HalfDown, HalfUp, Down, Up, HalfEven };
    Kind kind = Kind::Linear;
    Rounding rounding = Rounding::HalfEven;  ///< For Nearest.
    double cubic = -0.75;                    ///< The a of Keys' kernel.
    bool excludesOutside = false;            ///< Weigh only the cells inside, rather than repeat the edge.
};

/// y[.., i, ..] = x[.., coordinates[i], ..]. `shrink`, at most 1, widens the filter by its inverse against aliasing.
Var resampleAxis(Var x, int64_t axis, Var coordinates, const Filter& filter, const std::optional<Var>& shrink = {});

/// What lies beyond the edge. Reflect mirrors on the edge's cell, and Symmetric on its outer side.
enum class Border : uint8_t { Zeros, Edge, Reflect, Symmetric };

/// x is [batch, spatial..., channels]. `picture` and a coordinate for each spatial axis are broadcast against each
/// other, and the result has their shape, then channels. `combine` joins the weighted cells.
Var sample(Var x, Var picture, const Vars& coordinates, const Filter& filter, Border border,
           Function combine = Function::Add);

/// x is [batch, channels, spatial...]. The grid is [batch, spatial..., coordinates], each from -1 to 1 and the last
/// axis's first. Those ends are the middles of the outer cells if `corners`, else their outer sides.
Var sampleGrid(Var x, Var grid, Filter::Kind kind, Border border, bool corners,
               Filter::Rounding rounding = Filter::Rounding::HalfEven);

}  // namespace minnow::impl::converter
