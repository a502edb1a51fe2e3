#pragma once

#include "backend/cpu/kernel.hpp"
#include "core/graph/walk.hpp"

namespace minnow::impl::cpu {

/// A rectangle of an Output. Its rows lie in one stretch.
struct Block {
    int64_t row;
    int64_t rows;
    int64_t column;
    int64_t columns;
};

/// A region's output as a matrix whose rows are contiguous, with its epilogue. A kernel computes a block, with the
/// tail() in its registers, then calls finish() to have the rest interpreted while the block is still in the cache.
class Output {
public:
    /// `hasTail` says that the kernel applies a Tail.
    Output(const Site& site, bool hasTail);

    /// The output, then the epilogue's operands.
    const std::vector<Layout>& layouts() const { return layouts_; }

    /// The columns are the output's innermost axis, and the rows are the others in order.
    void resize(const Bindings& bindings);
    /// `layouts` are those of layouts(), perhaps seen otherwise, and may be followed by more. The columns are the
    /// innermost stretch of them all.
    void resizeFlat(const std::vector<Layout>& layouts, const Axes& order, const Bindings& bindings);

    const Walk& rows() const { return rows_; }
    int64_t columns() const { return columns_; }
    int64_t rowStride() const { return rows_.stride(0); }
    /// The floats that finish() needs.
    int64_t scratch() const;

    /// The block of the `tensor`-th layout, which lies in `storage`.
    Source source(size_t tensor, const float* storage, const Block& block) const;
    float* at(Addresses addresses, const Block& block) const;
    Tail tail(Addresses addresses, const Block& block) const;

    /// Applies the epilogue, less the tail, in place.
    void finish(Addresses addresses, const Block& block, float* scratch) const;
    /// Writes the epilogue of `anchor`.
    void finish(Addresses addresses, const Block& block, const Source& anchor, float* scratch) const;

private:
    /// The steps that a Tail stands for: the first `steps`.
    struct TailPlan {
        int steps = 0;
        int bias = -1;
        int residual = -1;
        Tail bounds{};
    };

    TailPlan matchTail() const;
    void placeLayouts(const std::vector<Layout>& layouts, const Bindings& bindings);
    Source operand(Addresses addresses, int index, const Block& block) const;
    void interpret(Addresses addresses, const Block& piece, const Source& anchor, float* scratch) const;

    const Region& region_;
    const Microkernels& microkernels_;
    std::vector<Layout> layouts_;
    TailPlan tail_;
    Walk rows_;
    int64_t columns_ = 0;
    Sizes offsets_;
    Sizes columnStrides_;
};

/// Cuts `rows` into blocks of nearly equal height, at most `most`, none of which leaves its stretch.
class RowBlocks {
public:
    RowBlocks() = default;
    RowBlocks(int64_t rows, int64_t stretch, int64_t most);

    int64_t count() const { return count_; }
    int64_t tallest() const;
    /// With no columns.
    Block operator[](int64_t index) const;

private:
    int64_t stretch_ = 1;
    int64_t perStretch_ = 1;
    int64_t count_ = 0;
};

}  // namespace minnow::impl::cpu
