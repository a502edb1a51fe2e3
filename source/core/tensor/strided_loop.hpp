// An N-dimensional loop over strided tensors, with its axes coalesced. Reference and CPU kernels use it to visit views
// and broadcast operands as a few long inner loops.

#pragma once

#include "core/tensor/layout.hpp"

namespace minnow::impl {

/// Visits several tensors of one shape together, in row-major order. Axes that all of them step through evenly are
/// merged, so that the inner loop is as long as possible.
class StridedLoop {
public:
    StridedLoop() = default;
    StridedLoop(const std::vector<Layout>& layouts, const Axes& axes, const Bindings& bindings);

    int64_t count() const { return count_; }
    /// Returns the length of the inner loop, within which each tensor has a constant stride.
    int64_t innerLength() const { return axes_.back().size; }
    int64_t stride(size_t tensor) const { return axes_.back().strides[tensor]; }
    /// Returns the offset of a tensor's element at this row-major position, without the layout's own offset.
    int64_t offset(size_t tensor, int64_t position) const;

    /// Returns the loop over the outer axes, whose positions are the starts of the inner loops.
    StridedLoop outer() const;
    /// Returns the loop whose inner axis is one along which the tensor is contiguous, if it has such an axis.
    StridedLoop following(size_t tensor) const;

private:
    struct Axis {
        int64_t size;
        Sizes strides;
    };
    std::vector<Axis> axes_;  ///< There is always at least one axis.
    int64_t count_ = 1;
};

}  // namespace minnow::impl
