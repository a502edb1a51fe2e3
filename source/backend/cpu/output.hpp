#pragma once

#include "backend/cpu/evaluator.hpp"
#include "backend/cpu/kernel.hpp"
#include "core/base/integers.hpp"
#include "core/tensor/strided_loop.hpp"

namespace minnow::impl::cpu {

/// A rectangle of an Output. Its rows lie in one stretch.
struct Block {
    int64_t row;
    int64_t rows;
    int64_t column;
    int64_t columns;
};

/// A region's output as a matrix whose rows are contiguous, with its epilogue. A kernel computes a block, with the
/// postOps() in its registers, then calls finish() to have the rest interpreted while the block is still in the cache.
class Output {
public:
    /// Which PostOps the kernel applies.
    enum class PostOpKind : uint8_t { None, Floats, Int8 };

    explicit Output(const KernelContext& context, PostOpKind postOpKind = PostOpKind::None)
        : Output(context, context.region.output, context.region.epilogue, postOpKind) {}
    Output(const KernelContext& context, const TensorView& output, const Expression& epilogue,
           PostOpKind postOpKind = PostOpKind::None);

    /// Adds a tensor of the output's shape, and returns its number for matrix().
    size_t follow(const TensorView& tensor);
    const Layout& layout() const { return layouts_[0]; }

    /// The columns are the output's innermost axis, and the rows are the others in order.
    void resize(const Bindings& bindings);
    /// The columns are the innermost stretch of all the tensors, with the axes in the order of the output's memory.
    void resizeFlat(const Bindings& bindings);

    const StridedLoop& rows() const { return rows_; }
    int64_t columns() const { return columns_; }
    int64_t rowStride() const { return rows_.stride(0); }
    /// Calls body(block) for the elements [first, end), in as few blocks as will do.
    template <class Body>
    void forEachBlock(int64_t first, int64_t end, Body body) const {
        while (first < end) {
            const int64_t row = first / columns_;
            const int64_t column = first % columns_;
            const int64_t rows =
                column > 0 ? 0 : std::min((end - first) / columns_, rows_.innerLength() - row % rows_.innerLength());
            const Block block{row, std::max<int64_t>(rows, 1), column, std::min(columns_ - column, end - first)};
            body(block);
            first += block.rows * block.columns;
        }
    }

    /// The floats that finish() needs.
    int64_t scratch() const { return evaluator_.scratch(); }
    /// The same with results(), for blocks of so many elements.
    int64_t scratch(int64_t elements) const { return scratch() + (isInPlace() ? 0 : roundUp(elements, 16)); }

    Matrix matrix(size_t tensor, Addresses addresses, const Block& block) const;
    /// The offset of the block in a tensor that it follows.
    int64_t offset(size_t tensor, const Block& block) const;
    int64_t columnStride(size_t tensor) const { return columnStrides_[tensor]; }
    float* at(Addresses addresses, const Block& block) const;
    PostOps postOps(Addresses addresses, const Block& block) const;

    /// Where a kernel puts what its tail gives: the output if that has its type, else the scratch.
    Matrix results(Addresses addresses, const Block& block, float* scratch) const;

    /// Writes the epilogue, less the tail, of the results().
    void finish(Addresses addresses, const Block& block, float* scratch) const;
    /// Writes the epilogue of `anchor`.
    void finish(Addresses addresses, const Block& block, const Matrix& anchor, float* scratch) const;

private:
    /// The steps that a PostOps stands for: the first `steps`.
    struct PostOpPlan {
        int steps = 0;
        int bias = -1;
        int residual = -1;
        std::optional<Expression::Argument> slopes{};
        PostOps bounds{};
    };

    static PostOpPlan matchPostOps(const Expression& epilogue, int64_t innermost, PostOpKind postOpKind);
    DataType resultType() const { return postOps_.bounds.quant.scale != 0 ? DataType::UInt8 : context_.region.type; }
    bool isInPlace() const { return context_.schedule.storages[storages_[0]].type == resultType(); }
    void placeLayouts(const Bindings& bindings);

    const KernelContext context_;
    PostOpPlan postOps_;
    Evaluator evaluator_;
    std::vector<Layout> layouts_;  ///< The output, the epilogue's operands, then those that it follows.
    std::vector<StorageId> storages_;
    StridedLoop rows_;
    int64_t columns_ = 0;
    Sizes offsets_;
    Sizes columnStrides_;
};

/// Calls body(block) for nearly equal blocks of the rows, of at most `most`, none of which leaves its stretch.
template <class Body>
void forEachRowBlock(Rows rows, int64_t innerLength, int64_t most, Body body) {
    while (!rows.isEmpty()) {
        const int64_t left = std::min(rows.end - rows.first, innerLength - rows.first % innerLength);
        const int64_t count = divideUp(left, divideUp(left, most));
        body(Block{rows.first, count, 0, 0});
        rows.first += count;
    }
}

/// Cuts `rows` into blocks of nearly equal height, at most `most`, none of which leaves its stretch.
class RowBlocks {
public:
    RowBlocks() = default;
    RowBlocks(int64_t rows, int64_t innerLength, int64_t most);

    int64_t count() const { return count_; }
    int64_t tallest() const;
    int64_t innerLength() const { return innerLength_; }
    /// With no columns.
    Block operator[](int64_t index) const;

private:
    int64_t innerLength_ = 1;
    int64_t perInner_ = 1;
    int64_t count_ = 0;
};

}  // namespace minnow::impl::cpu
