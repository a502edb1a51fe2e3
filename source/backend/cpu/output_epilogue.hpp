// How a kernel writes its output and applies its epilogue. Bias, residual, clamp and quantization are matched as
// PostOps for the microkernel's registers, and the Evaluator runs the rest. RowBlocks divides the rows into tasks.

#pragma once

#include "backend/cpu/expression_evaluator.hpp"
#include "backend/cpu/kernel.hpp"
#include "core/base/integers.hpp"
#include "core/tensor/strided_loop.hpp"

namespace minnow::impl::cpu {

/// A rectangle of an Output. Its rows lie within one inner loop of Output::rows(), so one stride separates them.
struct Block {
    int64_t row;
    int64_t rows;
    int64_t column;
    int64_t columns;
};

/// Returns the post-ops of the columns that lie `columns` further on.
inline PostOps shifted(PostOps postOps, int64_t columns) {
    if (postOps.bias) postOps.bias += columns;
    if (postOps.residual) postOps.residual += columns;
    if (postOps.slopes) postOps.slopes += columns * postOps.slopeStep;
    if (postOps.residualInt8) postOps.residualInt8 += columns;
    return postOps;
}

/// A region's output, seen as a matrix with contiguous rows, together with its epilogue. A kernel computes a block and
/// applies postOps() in registers. It then calls finish(), which evaluates the rest of the epilogue while the block is
/// still in the cache.
class Output {
public:
    /// Which kind of PostOps the kernel can apply. PerColumn is Floats without a residual.
    enum class PostOpKind : uint8_t { None, PerColumn, Floats, Int8 };

    explicit Output(const KernelContext& context, PostOpKind postOpKind = PostOpKind::None)
        : Output(context, context.region.output, context.region.epilogue, postOpKind) {}
    Output(const KernelContext& context, const TensorView& output, const Expression& epilogue,
           PostOpKind postOpKind = PostOpKind::None);

    /// Returns the region's output with this epilogue, where see(layout) gives the view to take of each of their
    /// tensors.
    template <class See>
    static Output seenAs(const KernelContext& context, Expression epilogue, See see) {
        for (TensorView& operand : epilogue.operands) operand.layout = see(operand.layout);
        return {context, {context.region.output.storage, see(context.region.output.layout)}, epilogue};
    }

    /// Attaches a tensor of the output's shape, to be addressed by the same blocks. Returns its index for matrix().
    size_t attach(const TensorView& tensor);

    /// Takes the output's innermost axis as the columns, and the other axes, in order, as the rows.
    void resize(const Bindings& bindings) { resize(bindings, context_.region.innermost); }
    /// Does the same for a view in which `axis` is the innermost.
    void resize(const Bindings& bindings, int64_t axis);
    /// Sorts the axes by the output's memory order, and takes as the columns the longest inner loop that all the
    /// tensors allow.
    void resizeFlat(const Bindings& bindings);
    /// Reorders the rows, so that those of a block run along the attached tensor's contiguous axis.
    void followRowsOf(size_t tensor) { rows_ = rows_.following(tensor); }

    const StridedLoop& rows() const { return rows_; }
    int64_t columns() const { return columns_; }
    int64_t rowStride() const { return rows_.stride(0); }
    /// Calls body(block) for the elements [first, end), in as few blocks as possible.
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

    /// Returns the floats of scratch that finish() needs.
    int64_t scratch() const { return evaluator_.scratch(); }
    /// Returns the floats of scratch that finish() and results() need together, for blocks of up to `elements`.
    int64_t scratch(int64_t elements) const { return scratch() + (isInPlace() ? 0 : roundUp(elements, 16)); }

    Matrix matrix(size_t tensor, Addresses addresses, const Block& block) const;
    /// Returns the offset of a block in an attached tensor.
    int64_t offset(size_t tensor, const Block& block) const;
    int64_t columnStride(size_t tensor) const { return columnStrides_[tensor]; }
    float* at(Addresses addresses, const Block& block) const { return &matrix(0, addresses, block).at<float>(0, 0); }
    PostOps postOps(Addresses addresses, const Block& block) const;

    /// Returns where a kernel writes a block after its post-ops: the output itself if it has that type, else the
    /// scratch.
    Matrix results(Addresses addresses, const Block& block, float* scratch) const;

    /// Applies the steps of the epilogue that follow the post-ops to results(), and writes the output.
    void finish(Addresses addresses, const Block& block, float* scratch) const;
    /// Applies the steps of the epilogue that follow the post-ops to `anchor`, and writes the output.
    void finish(Addresses addresses, const Block& block, const Matrix& anchor, float* scratch) const;
    /// Does the same for an output that is contiguous down its columns, as the planar kernel's may be. `anchor` may
    /// be the output itself.
    void finishTransposed(Addresses addresses, const Block& block, const Matrix& anchor, float* scratch) const;

    /// Returns the floats of scratch that write() needs for this many elements.
    int64_t scratchToWrite(int64_t elements) const { return scratch() + roundUp(2 * elements, 16); }
    /// Writes the elements [first, end), which after resizeFlat() count in memory order. produce(to) must store their
    /// values before the epilogue side by side, in `type`.
    template <class Produce>
    void write(Addresses addresses, int64_t first, int64_t end, DataType type, float* scratch, Produce produce) const {
        if (hasNoGaps_ && evaluator_.isEmpty() && context_.schedule.storages[storages_[0]].type == type)
            return produce(Matrix::over(addresses.bytes[storages_[0]], type).advanced(offsets_[0] + first));
        const Matrix results = Matrix::over(scratch + evaluator_.scratch(), type, columns_);
        produce(results);
        forEachBlock(first, end, [&](const Block& block) {
            finish(addresses, block, results.advanced(block.row * columns_ + block.column - first), scratch);
        });
    }

private:
    /// How the first `steps` steps of the epilogue map to a PostOps. `bias` and `residual` index the epilogue's
    /// operands.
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
    /// The output comes first, then the epilogue's operands, then the attached tensors.
    std::vector<Layout> layouts_;
    std::vector<StorageId> storages_;
    StridedLoop rows_;
    int64_t columns_ = 0;
    bool hasNoGaps_ = false;
    Sizes offsets_;
    Sizes columnStrides_;
};

/// Calls body(block) for nearly equal blocks of at most `maxRows` rows. No block crosses a multiple of `innerLength`.
template <class Body>
void forEachRowBlock(Rows rows, int64_t innerLength, int64_t maxRows, Body body) {
    while (!rows.isEmpty()) {
        const int64_t left = std::min(rows.end - rows.first, innerLength - rows.first % innerLength);
        const int64_t count = divideUp(left, divideUp(left, maxRows));
        body(Block{rows.first, count, 0, 0});
        rows.first += count;
    }
}

/// Divides `rows` rows into nearly equal blocks of at most `maxRows`. No block crosses a multiple of `innerLength`.
class RowBlocks {
public:
    RowBlocks() = default;
    RowBlocks(int64_t rows, int64_t innerLength, int64_t maxRows);

    int64_t count() const { return count_; }
    int64_t tallest() const;
    int64_t innerLength() const { return innerLength_; }
    /// Returns a block with only its rows set.
    Block operator[](int64_t index) const;

private:
    int64_t innerLength_ = 1;
    int64_t perInner_ = 1;
    int64_t count_ = 0;
};

}  // namespace minnow::impl::cpu
