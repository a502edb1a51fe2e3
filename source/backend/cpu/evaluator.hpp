#pragma once

#include "backend/cpu/int8/int8_steps.hpp"
#include "backend/cpu/matrix.hpp"
#include "core/schedule/expression.hpp"

namespace minnow::impl::cpu {

/// Interprets an expression, a step at a time, over a piece small enough to stay in the first-level cache.
class Evaluator {
public:
    /// The most elements of a piece.
    static constexpr int64_t kPiece = 2048;
    /// The floats that hold a piece of any type.
    static constexpr int64_t kRoom = 2 * kPiece;

    /// The anchor stands for the result of the first `done` steps.
    Evaluator(const Microkernels& microkernels, Expression expression, int done = 0);

    const Expression& expression() const { return expression_; }
    bool isEmpty() const { return done_ == std::ssize(expression_.steps); }
    /// The most elements of a piece: more if all that it holds are bytes.
    int64_t piece() const {
        const bool isOnInt8 = int8Steps_.size() == 1 && int8Steps_[0].first == done_ &&
                              int8Steps_[0].end == std::ssize(expression_.steps);
        return isOnInt8 ? kRoom : kPiece;
    }
    int64_t scratch() const { return (kArguments + registerCount_) * kRoom; }

    /// y = the expression of `anchor` and of each operand(index). y may be the anchor.
    template <class Operand>
    void run(int64_t rows, int64_t columns, const Matrix& anchor, const Operand& operand, const Matrix& y,
             float* scratch) const {
        const Piece piece{rows, columns, scratch};
        if (isEmpty()) return convert(microkernels_, anchor, y, rows, columns);
        const auto matrixOf = [&](const Expression::Argument& argument) {
            return argument.kind == Expression::Argument::Kind::Operand ? operand(argument.index)
                                                                        : valueOf(argument, anchor, piece);
        };
        auto joined = int8Steps_.begin();
        for (int i = done_; i < std::ssize(expression_.steps); ++i) {
            if (joined != int8Steps_.end() && joined->first == i) {
                apply(*joined, matrixOf(joined->a), joined->b ? matrixOf(*joined->b) : Matrix{}, y, piece);
                i = joined++->end - 1;
                continue;
            }
            Matrix arguments[kArguments];
            for (int k = 0; const Expression::Argument& argument : expression_.steps[i].arguments)
                arguments[k++] = matrixOf(argument);
            apply(i, arguments, y, piece);
        }
    }

private:
    static constexpr int kArguments = 3;

    struct Piece {
        int64_t rows;
        int64_t columns;
        float* scratch;

        /// The scratch has room for each argument of a step, should it need converting, and then for the registers.
        Matrix room(int index, DataType type) const { return Matrix::over(scratch + index * kRoom, type, columns); }
    };

    Matrix valueOf(const Expression::Argument& argument, const Matrix& anchor, const Piece& piece) const;
    /// `x` as `type`, in the room of an argument if it is not so already.
    Matrix as(DataType type, const Matrix& x, int room, const Piece& piece) const;
    /// With contiguous rows, likewise.
    Int8Rows rowsOf(DataType type, const Matrix& x, QuantParams quant, int room, const Piece& piece) const;
    /// Where the result of a step goes.
    Matrix targetOf(int index, const Matrix& y, const Piece& piece) const;
    void apply(int index, const Matrix* arguments, const Matrix& y, const Piece& piece) const;
    void apply(const Int8Steps& steps, const Matrix& a, const Matrix& b, const Matrix& y, const Piece& piece) const;
    /// For a Quantize or Dequantize of bytes with one scale. Returns whether it is one.
    bool tryOnInt8(const Expression::Step& step, const Matrix* arguments, const Matrix& target,
                   const Piece& piece) const;

    const Microkernels& microkernels_;
    Expression expression_;
    int done_;
    std::vector<Int8Steps> int8Steps_;
    std::vector<int> registers_;  ///< By step.
    int registerCount_ = 0;
};

}  // namespace minnow::impl::cpu
