#pragma once

#include "core/reference/reference.hpp"

namespace minnow::impl::reference {

void kernel(const Elementwise& op, Inputs inputs, Tensor& y);
void kernel(const Reshape& op, Inputs inputs, Tensor& y);
void kernel(const Concat& op, Inputs inputs, Tensor& y);
void kernel(const Pad& op, Inputs inputs, Tensor& y);
void kernel(const Gather& op, Inputs inputs, Tensor& y);
void kernel(const ShapeOf& op, Inputs inputs, Tensor& y);
void kernel(const NonZero& op, Inputs inputs, Tensor& y);
void kernel(const Reduce& op, Inputs inputs, Tensor& y);
void kernel(const MatMul& op, Inputs inputs, Tensor& y);
void kernel(const Conv& op, Inputs inputs, Tensor& y);
void kernel(const Pool& op, Inputs inputs, Tensor& y);

/// y = the elements of x that `from` picks, in row-major order.
void copyView(const Tensor& x, const Layout& from, Tensor& y);

/// One application of a scalar function. Integer arithmetic wraps.
double applyToReals(Function function, double a, double b = 0, double c = 0);
int64_t applyToIntegers(Function function, DataType type, int64_t a, int64_t b = 0, int64_t c = 0);

inline Layout layoutOf(const Tensor& tensor) { return Layout::dense(toShape(tensor.sizes())); }

}  // namespace minnow::impl::reference
