// What the decomposition of RealFft shares with the importers' other Fourier transforms.

#pragma once

#include "core/graph/var.hpp"

namespace minnow::impl::composite {

/// Returns the spectrum [..., length, 2] of a real signal from its first half, whose conjugate, reversed, is the
/// second.
Var wholeSpectrum(Var half, Var length);

}  // namespace minnow::impl::composite
