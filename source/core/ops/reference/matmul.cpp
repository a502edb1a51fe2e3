// The reference kernel of MatMul: a naive batched GEMM that accumulates in double, or in wrapping 64-bit integers.

#include "core/ops/reference/kernels.hpp"

namespace minnow::impl::reference {
namespace {

/// Returns, for each matrix of y, the offset of the matrix of x that is broadcast to it.
Sizes matrixStarts(const Tensor& x, const Tensor& y) {
    const Shape batch = toShape(std::span(y.sizes()).first(y.sizes().size() - 2));
    return layoutOf(x).selected(axesOf(x.sizes().size() - 2)).broadcast(batch).offsets();
}

/// Multiplies a by b in the type `Accumulator`, and calls store(i, y[i]) for each element of the result.
template <class Accumulator, class Element, class Store>
void multiply(Inputs inputs, const Tensor& y, const std::vector<Element>& a, const std::vector<Element>& b,
              Store store) {
    const int64_t rows = y.sizes().end()[-2];
    const int64_t columns = y.sizes().back();
    const int64_t depth = inputs[0]->sizes().back();
    const Sizes aStarts = matrixStarts(*inputs[0], y);
    const Sizes bStarts = matrixStarts(*inputs[1], y);
    std::vector<Accumulator> accumulators;
    for (int64_t row = 0; row * columns < y.count(); ++row) {
        accumulators.assign(columns, 0);
        const Element* left = a.data() + aStarts[row / rows] + row % rows * depth;
        const Element* right = b.data() + bStarts[row / rows];
        for (int64_t k = 0; k < depth; ++k) {
            for (int64_t c = 0; c < columns; ++c)
                accumulators[c] += static_cast<Accumulator>(left[k]) * right[k * columns + c];
        }
        for (int64_t c = 0; c < columns; ++c) store(row * columns + c, accumulators[c]);
    }
}

}  // namespace

void kernel(const MatMul& /*op*/, Inputs inputs, Tensor& y) {
    if (isFloat(y.type())) {
        multiply<double>(inputs, y, inputs[0]->reals(), inputs[1]->reals(),
                         [&](int64_t i, double sum) { y.setReal(i, sum); });
    } else {
        multiply<uint64_t>(inputs, y, inputs[0]->integers(), inputs[1]->integers(),
                           [&](int64_t i, uint64_t sum) { y.setInteger(i, static_cast<int64_t>(sum)); });
    }
}

}  // namespace minnow::impl::reference
