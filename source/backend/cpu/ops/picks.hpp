// Turns the indices of a Gather or Scatter into offsets in the tensor that they index, and checks them.
//
// A constant index that is linear in the position, as all but one of a GatherElements' are, becomes strides and is
// never read.

#pragma once

#include "backend/cpu/output_epilogue.hpp"

namespace minnow::impl::cpu {

/// The picked element [r, c] of a block lies at base()[r, c], moved by offsets[r, c] from forEachChunk().
class Picks {
public:
    /// The `indices` select on `indexed` from `axis` on. `space` is an Output of the `picked` shape, which must outlive
    /// this object.
    Picks(const KernelContext& context, const TensorView& indexed, int64_t axis, std::span<const Input> indices,
          const Shape& picked, Output& space);

    /// This must follow the resize of the space.
    void resize(const Bindings& bindings);

    /// Returns the attached tensor of the space that has the strides of everything but the indices that are read.
    size_t base() const { return base_; }
    /// Returns whether one offset serves a whole row.
    bool picksRows() const { return picksRows_; }
    /// Returns the largest offset, if the indexed tensor has no negative stride.
    int64_t reach() const { return reach_; }

    /// Calls body(chunk, offsets) for the parts of a block, in order. `scratch` has two of the Evaluator's slots.
    template <class Body>
    void forEachChunk(const Block& block, Addresses addresses, float* scratch, Body body) const {
        const int64_t width = picksRows_ ? block.columns : std::min(block.columns, Evaluator::kChunk);
        const int64_t height =
            picksColumns_ && width == block.columns ? block.rows : Evaluator::kChunk / (picksRows_ ? 1 : width);
        for (int64_t r = 0; r < block.rows; r += height) {
            for (int64_t c = 0; c < block.columns; c += width) {
                const Block chunk{block.row + r, std::min(height, block.rows - r), block.column + c,
                                  std::min(width, block.columns - c)};
                body(chunk, offsetsOf(chunk, addresses, scratch));
            }
        }
    }

private:
    struct Index {
        Dim size;
        Dim stride;
        std::optional<Layout> linear;  ///< If it is set, the index's values are this layout's offsets.
        size_t attached = 0;
        int64_t sizeNow = 0;
        int64_t strideNow = 0;
        int64_t highest = 0;  ///< This is the largest value of a linear index.
    };

    Matrix offsetsOf(const Block& chunk, Addresses addresses, float* scratch) const;

    const KernelContext context_;
    const Output& space_;
    std::vector<Index> indices_;
    size_t base_ = 0;
    bool picksRows_ = false;
    bool picksColumns_ = false;  ///< If true, one offset serves a whole column of a block.
    int64_t reach_ = 0;
};

}  // namespace minnow::impl::cpu
