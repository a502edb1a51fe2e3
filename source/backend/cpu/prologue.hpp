#pragma once

#include "backend/cpu/output.hpp"

namespace minnow::impl::cpu {

/// An input that is read through its prologue, a piece at a time.
class Prologue {
public:
    Prologue(const KernelContext& context, const Input& input)
        : evaluator_(context.microkernels, input.prologue),
          tensors_{input},
          type_(heldType(context.schedule.typeOf(input))),
          isDirect_(evaluator_.isEmpty() && context.schedule.typeOf(input) == type_) {
        tensors_.insert(tensors_.end(), input.prologue.operands.begin(), input.prologue.operands.end());
    }

    /// The input, then the prologue's operands.
    const std::vector<TensorView>& tensors() const { return tensors_; }
    /// What read() gives: float32, int64 or uint64.
    DataType type() const { return type_; }
    /// Whether it is read where it lies, in pieces of any size.
    bool isDirect() const { return isDirect_; }
    int64_t scratch() const { return Evaluator::kRoom + evaluator_.scratch(); }

    /// matrix(k) is the piece of tensors()[k].
    template <class MatrixOf>
    Matrix read(int64_t rows, int64_t columns, const MatrixOf& matrix, float* scratch) const {
        if (isDirect_) return matrix(0);
        const Matrix y = Matrix::over(scratch, type_, columns);
        evaluator_.run(
            rows, columns, matrix(0), [&](int index) { return matrix(1 + index); }, y, scratch + Evaluator::kRoom);
        return y;
    }

private:
    Evaluator evaluator_;
    std::vector<TensorView> tensors_;
    DataType type_;
    bool isDirect_;
};

/// Calls body(a value of the C++ type) for one of those that a kernel holds.
template <class Body>
void withHeldType(DataType type, Body body) {
    if (type == DataType::Float32) return body(float{});
    return type == DataType::UInt64 ? body(uint64_t{}) : body(int64_t{});
}

}  // namespace minnow::impl::cpu
