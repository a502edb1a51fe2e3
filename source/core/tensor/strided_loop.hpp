#pragma once

#include "core/tensor/layout.hpp"

namespace minnow::impl {

/// Several tensors of one shape, visited together in row-major order. Axes that all of them step through evenly are
/// merged, so that the innermost stretch is as long as it can be.
class StridedLoop {
public:
    StridedLoop() = default;
    StridedLoop(const std::vector<Layout>& layouts, const Axes& axes, const Bindings& bindings);

    int64_t count() const { return count_; }
    /// Positions come in stretches of this length, within which each tensor has one stride.
    int64_t innerLength() const { return axes_.back().size; }
    int64_t stride(size_t tensor) const { return axes_.back().strides[tensor]; }
    /// Without the layout's own offset.
    int64_t offset(size_t tensor, int64_t position) const;

    /// The walk over the starts of the stretches.
    StridedLoop outer() const;

private:
    struct Axis {
        int64_t size;
        Sizes strides;
    };
    std::vector<Axis> axes_;  ///< At least one.
    int64_t count_ = 1;
};

}  // namespace minnow::impl
