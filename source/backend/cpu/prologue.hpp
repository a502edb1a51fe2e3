// Reads a kernel's input through its prologue, the pointwise functions that were fused in front of the op. Reduce,
// ArgReduce and Bucketize use it. output_epilogue.hpp is its counterpart for the output.

#pragma once

#include "backend/cpu/output_epilogue.hpp"

namespace minnow::impl::cpu {

/// An input together with its prologue, which is evaluated one chunk at a time.
class Prologue {
public:
    Prologue(const KernelContext& context, const Input& input)
        : evaluator_(context.microkernels, input.prologue),
          tensors_{input},
          type_(heldType(context.schedule.typeOf(input))),
          isDirect_(evaluator_.isEmpty() && context.schedule.typeOf(input) == type_) {
        tensors_.insert(tensors_.end(), input.prologue.operands.begin(), input.prologue.operands.end());
    }

    /// Returns the input, followed by the prologue's operands.
    const std::vector<TensorView>& tensors() const { return tensors_; }
    /// Returns the type that read() gives: float32, int64 or uint64.
    DataType type() const { return type_; }
    /// Returns whether read() gives the input in place. A chunk may then have any size.
    bool isDirect() const { return isDirect_; }
    int64_t scratch() const { return Evaluator::kSlot + evaluator_.scratch(); }

    /// Returns the prologue's result for one chunk. matrix(k) must give that chunk of tensors()[k].
    template <class MatrixOf>
    Matrix read(int64_t rows, int64_t columns, const MatrixOf& matrix, float* scratch) const {
        if (isDirect_) return matrix(0);
        const Matrix y = Matrix::over(scratch, type_, columns);
        evaluator_.run(
            rows, columns, matrix(0), [&](int index) { return matrix(1 + index); }, y, scratch + Evaluator::kSlot);
        return y;
    }

private:
    Evaluator evaluator_;
    std::vector<TensorView> tensors_;
    DataType type_;
    bool isDirect_;
};

/// Calls `body` with a value of the C++ type for `type`, which is one that kernels compute in: float32, int64 or
/// uint64.
template <class Body>
void withHeldType(DataType type, Body body) {
    if (type == DataType::Float32) return body(float{});
    return type == DataType::UInt64 ? body(uint64_t{}) : body(int64_t{});
}

}  // namespace minnow::impl::cpu
