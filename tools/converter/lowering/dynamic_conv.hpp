// Lowers convolutions whose weights have dynamic sizes, as in correlation with a template. The Conv primitive needs a
// fixed kernel, so these become im2col and a GEMM. The channels are on axis 1.

#pragma once

#include "converter/lowering/composite.hpp"

namespace minnow::impl::converter {

/// Returns a Conv's result. The caller must have checked the window's strides, dilations and pads.
Var dynamicConv(Var x, Var weights, const Window& window, int64_t groups);

/// Returns the part of a transposed convolution's full output that starts at `starts` and has `sizes`. Both are int64
/// lists with an entry for each spatial axis.
Var dynamicConvTranspose(Var x, Var weights, const Window& window, int64_t groups, Var starts, Var sizes);

}  // namespace minnow::impl::converter
