// The reference kernels of Reduce and of Scan (CumSum and CumProd), which accumulate in double or in 64-bit integers.

#include <cmath>

#include "core/ops/reduction.hpp"
#include "core/ops/reference/kernels.hpp"

namespace minnow::impl::reference {
namespace {

/// Returns the identity of a reduction as an integer of `type`. An infinity becomes that end of the type's range.
int64_t integerStart(float start, DataType type) {
    if (std::isfinite(start)) return static_cast<int64_t>(start);
    const auto highest = static_cast<int64_t>(~uint64_t{0} >> (64 - bitsOf(type) + (isSigned(type) ? 1 : 0)));
    if (start > 0) return highest;
    return isSigned(type) ? ~highest : 0;
}

}  // namespace

Tensor startOf(Reduce::Kind kind, DataType type) {
    const float start = reductionOf(kind).start;
    return isFloat(type) ? Tensor::ofReals(type, {}, {start})
                         : Tensor::ofIntegers(type, {}, {integerStart(start, type)});
}

void kernel(const Reduce& op, Inputs inputs, Tensor& y) {
    const Tensor& x = *inputs[0];
    const Reduction reduction = reductionOf(op.kind);
    const Sizes kept = keptAxes(op, layoutOf(x)).offsets();
    const Sizes reduced = layoutOf(x).selected(op.axes).offsets();
    const int64_t divisor = op.kind == Reduce::Kind::Mean ? std::ssize(reduced) : 1;
    for (int64_t i = 0; i < y.count(); ++i) {
        if (isFloat(x.type())) {
            double result = reduction.start;
            for (const int64_t r : reduced) result = applyToReals(reduction.combine, result, x.real(kept[i] + r));
            y.setReal(i, result / static_cast<double>(divisor));
        } else {
            int64_t result = integerStart(reduction.start, x.type());
            for (const int64_t r : reduced)
                result = applyToIntegers(reduction.combine, x.type(), result, x.integer(kept[i] + r));
            y.setInteger(i, applyToIntegers(Function::Div, x.type(), result, divisor));
        }
    }
}

void kernel(const Scan& op, Inputs inputs, Tensor& y) {
    const Tensor& x = *inputs[0];
    const Function combine = op.multiplies ? Function::Mul : Function::Add;
    const Lines lines(x, op.axis);
    const int64_t lag = op.exclusive ? 1 : 0;
    for (int64_t line = 0; line < lines.count(); ++line) {
        int64_t integer = op.multiplies ? 1 : 0;
        auto real = static_cast<double>(integer);
        for (int64_t r = 0; r < lines.size; ++r) {
            if (isFloat(x.type())) {
                if (r >= lag) real = applyToReals(combine, real, x.real(lines.at(line, r - lag)));
                y.setReal(lines.at(line, r), real);
            } else {
                if (r >= lag) integer = applyToIntegers(combine, x.type(), integer, x.integer(lines.at(line, r - lag)));
                y.setInteger(lines.at(line, r), integer);
            }
        }
    }
}

}  // namespace minnow::impl::reference
