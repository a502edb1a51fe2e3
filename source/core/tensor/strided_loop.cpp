#include "core/tensor/strided_loop.hpp"

#include <algorithm>

namespace minnow::impl {

StridedLoop::StridedLoop(const std::vector<Layout>& layouts, const Axes& axes, const Bindings& bindings) {
    axes_.push_back({1, Sizes(layouts.size())});
    for (const int64_t index : axes) {
        Axis axis{layouts[0].shape[index].evaluate(bindings), {}};
        if (axis.size == 1) continue;
        count_ *= axis.size;
        for (const Layout& layout : layouts) axis.strides.push_back(layout.strides[index].evaluate(bindings));
        Axis& last = axes_.back();
        const auto continues = [&](int64_t outer, int64_t inner) { return outer == inner * axis.size; };
        if (last.size == 1 || std::ranges::equal(last.strides, axis.strides, continues)) {
            last = {last.size * axis.size, std::move(axis.strides)};
        } else {
            axes_.push_back(std::move(axis));
        }
    }
}

int64_t StridedLoop::offset(size_t tensor, int64_t position) const {
    int64_t offset = 0;
    for (size_t i = axes_.size() - 1; i > 0; position /= axes_[i--].size)
        offset += position % axes_[i].size * axes_[i].strides[tensor];
    return offset + position * axes_[0].strides[tensor];
}

StridedLoop StridedLoop::outer() const {
    StridedLoop result = *this;
    result.axes_.pop_back();
    if (result.axes_.empty()) result.axes_.push_back({1, Sizes(axes_[0].strides.size())});
    result.count_ = 1;
    for (const Axis& axis : result.axes_) result.count_ *= axis.size;
    return result;
}

StridedLoop StridedLoop::following(size_t tensor) const {
    StridedLoop result = *this;
    std::ranges::stable_partition(result.axes_, [&](const Axis& axis) { return axis.strides[tensor] != 1; });
    return result;
}

}  // namespace minnow::impl
