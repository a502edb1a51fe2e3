#pragma once

#include "converter/lowering/shapes.hpp"

namespace minnow::impl::converter {

/// x is [batch, channels, spatial...], and the weights are [channels, output channels / groups, kernel...]. The result
/// is the part of the full output that starts at `starts` and has `sizes`, with one of each for each spatial axis.
/// Of the window, only the strides and dilations count.
Var convTranspose(Var x, Var weights, const Window& window, int64_t groups, const Vars& starts, const Vars& sizes);

}  // namespace minnow::impl::converter
