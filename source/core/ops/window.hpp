// The geometry of a sliding window: padding, strides, dilations and output sizes. The shape rules of Conv and Pool and
// their kernels on every backend take it from here.

#pragma once

#include "core/ops/ops.hpp"

namespace minnow::impl {

/// One spatial axis of a Conv or Pool: output o reads the inputs o * stride - before + k * dilation, for k < kernel.
struct WindowAxis {
    Dim input = 1;
    Dim output = 1;
    Dim before = 0;
    Dim after = 0;
    int64_t kernel = 1;
    int64_t stride = 1;
    int64_t dilation = 1;
};

/// Returns the window of a Conv or Pool, and null for any other op.
const Window* windowOf(const Op& op);

int64_t channelAxis(const Window& window);

/// Returns the axes in NHWC order: the batch, the spatial axes, then the channels.
Axes channelsLastOrder(const Window& window);

/// Checks the attributes, and works out the padding and the output's size on each spatial axis of `x`.
std::vector<WindowAxis> slide(const Window& window, const Sizes& kernel, const Shape& x);

/// Returns the spatial sizes of a Conv's weights.
Sizes kernelOf(const Shape& weights);

/// Returns the view that fast kernels work on: [batch, further axes..., height, width, channels]. A tensor with one
/// spatial axis gets a height of 1.
Layout asFeatureMap(const Layout& layout, const Window& window);

struct Window2d {
    WindowAxis down;
    WindowAxis across;
    /// These are the spatial axes before the last two, as in a 3-D convolution.
    std::vector<WindowAxis> further{};
};
Window2d slide2d(const Window& window, const Sizes& kernel, const Shape& x);

/// Returns the op's part of a kernel's name.
inline const char* familyOf(const Pool& op) {
    if (op.kind == Pool::Kind::Max) return "max_pool";
    return op.kind == Pool::Kind::Sum ? "sum_pool" : "average_pool";
}

}  // namespace minnow::impl
