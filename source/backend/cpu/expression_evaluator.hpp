// The interpreter of fused pointwise expressions: prologues, epilogues and Elementwise regions. There is no JIT, so
// each step is one call of a vector microkernel over a chunk that stays in the L1 cache.

#pragma once

#include "backend/cpu/int8/int8_elementwise.hpp"
#include "backend/cpu/matrix.hpp"

namespace minnow::impl::cpu {

/// Evaluates an Expression step by step over one chunk. Intermediate results lie in registers, which are slots of the
/// scratch.
class Evaluator {
public:
    /// A chunk has at most this many elements.
    static constexpr int64_t kChunk = 2048;
    /// A slot has this many floats, which hold a chunk of any type.
    static constexpr int64_t kSlot = 2 * kChunk;

    /// The first `done` steps are skipped, and the anchor stands for their result.
    Evaluator(const Microkernels& microkernels, Expression expression, int done = 0);

    bool isEmpty() const { return done_ == std::ssize(expression_.steps); }
    /// Returns the maximum number of elements in a chunk. It is larger if the whole expression is one Int8Fusion.
    int64_t chunk() const {
        const bool isOnInt8 =
            fused_.size() == 1 && fused_[0].first == done_ && fused_[0].end == std::ssize(expression_.steps);
        return isOnInt8 ? kSlot : kChunk;
    }
    int64_t scratch() const { return (kArguments + registerCount_ + (isEmpty() ? 0 : 1)) * kSlot; }

    /// Writes to `y` the expression's value for `anchor` and the operands that operand(index) gives. `y` may be the
    /// anchor.
    template <class Operand>
    void run(int64_t rows, int64_t columns, const Matrix& anchor, const Operand& operand, const Matrix& y,
             float* scratch) const {
        if (isEmpty()) return convert(microkernels_, anchor, y, rows, columns);
        if (!suitsPlanes(rows, columns, anchor, operand)) return runSteps({rows, columns, scratch}, anchor, operand, y);
        const Matrix planes = Matrix::over(scratch + (kArguments + registerCount_) * kSlot, y.type, rows);
        runSteps(
            {columns, rows, scratch}, anchor.transposed(), [&](int index) { return operand(index).transposed(); },
            planes);
        convert(microkernels_, planes.transposed(), y, rows, columns);
    }

private:
    static constexpr int kArguments = 3;

    struct Chunk {
        int64_t rows;
        int64_t columns;
        float* scratch;

        /// Returns a slot of the scratch. The first kArguments slots take arguments that need converting, and the rest
        /// are the registers.
        Matrix slot(int index, DataType type) const { return Matrix::over(scratch + index * kSlot, type, columns); }
    };

    /// Returns whether the chunk is better evaluated down its columns. Short rows fill vectors only as one long row,
    /// which a tensor in planes or a broadcast one prevents.
    template <class Operand>
    bool suitsPlanes(int64_t rows, int64_t columns, const Matrix& anchor, const Operand& operand) const {
        if (columns > 4 || rows < 32) return false;
        const auto breaksRows = [&](const Matrix& x) {
            return x.rowStride != columns * x.columnStride && (x.rowStride <= 1 || x.columnStride == 0);
        };
        bool suits = breaksRows(anchor);
        for (int i = 0; !suits && i < std::ssize(expression_.operands); ++i) suits = breaksRows(operand(i));
        return suits;
    }

    template <class Operand>
    void runSteps(const Chunk& chunk, const Matrix& anchor, const Operand& operand, const Matrix& y) const {
        const auto matrixOf = [&](const Expression::Argument& argument) {
            return argument.kind == Expression::Argument::Kind::Operand ? operand(argument.index)
                                                                        : valueOf(argument, anchor, chunk);
        };
        auto fused = fused_.begin();
        for (int i = done_; i < std::ssize(expression_.steps); ++i) {
            if (fused != fused_.end() && fused->first == i) {
                apply(*fused, matrixOf(fused->a), fused->b ? matrixOf(*fused->b) : Matrix{}, y, chunk);
                i = fused++->end - 1;
                continue;
            }
            Matrix arguments[kArguments];
            for (int k = 0; const Expression::Argument& argument : expression_.steps[i].arguments)
                arguments[k++] = matrixOf(argument);
            apply(i, arguments, y, chunk);
        }
    }

    Matrix valueOf(const Expression::Argument& argument, const Matrix& anchor, const Chunk& chunk) const;
    /// Returns `x` if it has this type and a column stride of 0 or 1. Otherwise converts it into the slot.
    Matrix as(DataType type, const Matrix& x, int slot, const Chunk& chunk) const;
    /// Returns `x` if it has this type and contiguous rows. Otherwise converts it into the slot.
    Int8Rows rowsOf(DataType type, const Matrix& x, QuantParams quant, int slot, const Chunk& chunk) const;
    /// Returns where a step's result goes: `y` for the last step, and a register for the others.
    Matrix targetOf(int index, const Matrix& y, const Chunk& chunk) const;
    void apply(int index, const Matrix* arguments, const Matrix& y, const Chunk& chunk) const;
    void apply(const Int8Fusion& fused, const Matrix& a, const Matrix& b, const Matrix& y, const Chunk& chunk) const;
    /// Runs the step with an int8 microkernel if it is a per-tensor Quantize to uint8 or Dequantize from it. Returns
    /// whether it did.
    bool tryOnInt8(const Expression::Step& step, const Matrix* arguments, const Matrix& target,
                   const Chunk& chunk) const;

    const Microkernels& microkernels_;
    Expression expression_;
    int done_;
    std::vector<Int8Fusion> fused_;
    std::vector<int> registers_;  ///< Each step writes its result to the slot of this number.
    int registerCount_ = 0;
};

}  // namespace minnow::impl::cpu
