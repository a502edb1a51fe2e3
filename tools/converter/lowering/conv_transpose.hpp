#pragma once

#include "converter/lowering/shapes.hpp"

namespace minnow::impl::converter {

/// The weights are [channels, output channels / groups, kernel...]. The result is the part of the full output that
/// starts at `starts` and has `sizes`, with one of each for each spatial axis. The window's padding does not count, and
/// with its channels last there is one group.
Var convTranspose(Var x, Var weights, const Window& window, int64_t groups, const Vars& starts, const Vars& sizes);

}  // namespace minnow::impl::converter
