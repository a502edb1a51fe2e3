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

/// The window of a Conv or Pool, else null.
const Window* windowOf(const Op& op);

int64_t channelAxis(const Window& window);

/// Batch, the spatial axes, then channels.
Axes channelsLastOrder(const Window& window);

/// Checks the attributes, and works out the padding and the output's size on each spatial axis of `x`.
std::vector<WindowAxis> slide(const Window& window, const Sizes& kernel, const Shape& x);

/// The spatial sizes of a Conv's weights.
Sizes kernelOf(const Shape& weights);

/// Fast kernels know pictures: [batch, further axes..., height, width, channels]. One spatial axis has a height of 1.
Layout asFeatureMap(const Layout& layout, const Window& window);

struct Window2d {
    WindowAxis down;
    WindowAxis across;
    std::vector<WindowAxis> further{};  ///< The spatial axes before the last two.
};
Window2d slide2d(const Window& window, const Sizes& kernel, const Shape& x);

/// For a kernel's name.
inline const char* familyOf(const Pool& op) {
    if (op.kind == Pool::Kind::Max) return "max_pool";
    return op.kind == Pool::Kind::Sum ? "sum_pool" : "average_pool";
}

}  // namespace minnow::impl
