// Lowers ConvTranspose (deconvolution) onto ordinary Convs and a transpose, which is known as sub-pixel convolution. It
// therefore runs on the tuned Conv kernels of every backend.

#pragma once

#include "converter/lowering/composite.hpp"

namespace minnow::impl::converter {

/// Computes a transposed convolution with weights [channels, output channels / groups, kernel...]. The result is the
/// part of the full output that starts at `starts` and has `sizes`, which both have an entry for each spatial axis. The
/// window's padding is ignored. With channels last, there must be one group.
Var convTranspose(Var x, Var weights, const Window& window, int64_t groups, const Vars& starts, const Vars& sizes);

}  // namespace minnow::impl::converter
