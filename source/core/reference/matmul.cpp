#include "core/reference/kernels.hpp"

namespace minnow::impl::reference {
namespace {

/// Where each matrix of x starts, for each matrix of y.
Sizes matrixStarts(const Tensor& x, const Tensor& y) {
    const Shape batch = toShape(std::span(y.sizes()).first(y.sizes().size() - 2));
    return layoutOf(x).selected(axesOf(x.sizes().size() - 2)).broadcast(batch).offsets();
}

/// Calls store(i, y[i]), summing in `Sum`.
template <class Sum, class Element, class Store>
void multiply(Inputs inputs, const Tensor& y, const std::vector<Element>& a, const std::vector<Element>& b,
              Store store) {
    const int64_t rows = y.sizes().end()[-2];
    const int64_t columns = y.sizes().back();
    const int64_t depth = inputs[0]->sizes().back();
    const Sizes aStarts = matrixStarts(*inputs[0], y);
    const Sizes bStarts = matrixStarts(*inputs[1], y);
    for (int64_t i = 0; i < y.count(); ++i) {
        const int64_t matrix = i / columns / rows;
        const int64_t row = aStarts[matrix] + i / columns % rows * depth;
        const int64_t column = bStarts[matrix] + i % columns;
        Sum sum = 0;
        for (int64_t k = 0; k < depth; ++k) sum += static_cast<Sum>(a[row + k]) * b[column + k * columns];
        store(i, sum);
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
