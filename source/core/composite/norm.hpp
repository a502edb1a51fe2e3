// The arithmetic of the norms, in parts. It is Norm's decomposition, and gives importers the statistics that some
// source ops return.

#pragma once

#include "core/graph/algebra.hpp"

namespace minnow::impl::composite {

struct Normalized {
    Var y;
    Var mean;
    Var inverseDeviation;
};

Normalized normalizeInParts(Var x, const Axes& axes, double epsilon, bool centers);

}  // namespace minnow::impl::composite
