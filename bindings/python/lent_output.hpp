// How a run from Python avoids copying its outputs: the arrays that it returns are the memory that the session wrote.

#pragma once

#include <utility>

#include "core/tensor/tensor.hpp"

namespace minnow::impl {

/// Lends the memory of an output that every run writes in full. Two buffers take turns, so that a loop which holds each
/// result until it has the next one allocates nothing.
class LentOutput {
public:
    /// Returns a tensor over the output's memory, which no run writes again while that tensor lives.
    Tensor lend(const Tensor& output) {
        const auto shared = std::make_shared<Tensor>(output.type());
        shared->borrow(output);
        borrower_ = shared;
        return Tensor::borrowing(output.type(), output.sizes(), {shared, shared->data()}, false);
    }

    bool isLent() const { return !borrower_.expired(); }

    /// Gives the output other memory. This must precede a run while isLent().
    void reclaim(Tensor& output) {
        if (!spareBorrower_.expired() || spare_.type() != output.type()) spare_ = Tensor(output.type());
        spare_.resize(output.sizes());
        std::swap(output, spare_);
        spareBorrower_ = std::exchange(borrower_, {});
    }

private:
    std::weak_ptr<Tensor> borrower_;
    Tensor spare_;
    std::weak_ptr<Tensor> spareBorrower_;
};

}  // namespace minnow::impl
