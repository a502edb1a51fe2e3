// The reference kernels of the ops that move data by index or produce indices: Gather, Scatter, Range and NonZero.

#include <numeric>

#include "core/base/error.hpp"
#include "core/ops/reference/kernels.hpp"
#include "core/ops/shape_rules.hpp"

namespace minnow::impl::reference {
namespace {

/// Calls visit(from, to, count) for each run of elements that the indices pick. `from` is its offset in x, and `to` its
/// offset among the picked elements.
template <class Visit>
void forEachPick(const Tensor& x, int64_t axis, Inputs indices, Visit visit) {
    const std::span<const int64_t> sizes = x.sizes();
    Shape shape;
    for (const Tensor* index : indices) shape = broadcastShapes(shape, toShape(index->sizes()));
    Sizes picks(product(shape).number());
    for (size_t k = 0; k < indices.size(); ++k) {
        const int64_t size = sizes[axis + k];
        auto pick = picks.begin();
        for (const int64_t at : layoutOf(*indices[k]).broadcast(shape).offsets()) {
            const int64_t index = indices[k]->integer(at);
            if (index < -size || index >= size) invalid("the index {} is outside an axis of size {}", index, size);
            *pick = *pick * size + (index < 0 ? index + size : index);
            ++pick;
        }
    }
    const Lines lines(sizes, axis, std::ssize(indices));
    for (int64_t o = 0, to = 0; o < lines.outer; ++o) {
        for (const int64_t pick : picks) {
            visit((o * lines.size + pick) * lines.inner, to, lines.inner);
            to += lines.inner;
        }
    }
}

}  // namespace

void kernel(const Gather& op, Inputs inputs, Tensor& y) {
    forEachPick(*inputs[0], op.axis, inputs.subspan(1),
                [&](int64_t from, int64_t to, int64_t count) { copyRun(*inputs[0], from, 1, y, to, 1, count); });
}

void kernel(const Scatter& op, Inputs inputs, Tensor& y) {
    std::vector<const Tensor*> arguments(inputs.begin(), inputs.end());
    arguments.erase(arguments.begin() + 1);
    Tensor updates = compute(Gather{op.axis}, arguments);
    copyView(*inputs[1], layoutOf(*inputs[1]).broadcast(toShape(updates.sizes())), updates, layoutOf(updates));
    y.assign(*inputs[0]);
    forEachPick(y, op.axis, inputs.subspan(2), [&](int64_t to, int64_t from, int64_t count) {
        if (op.combine == Function::Identity) return copyRun(updates, from, 1, y, to, 1, count);
        for (const int64_t end = to + count; to < end; ++to, ++from) {
            if (isFloat(y.type())) {
                y.setReal(to, applyToReals(op.combine, y.real(to), updates.real(from)));
            } else {
                y.setInteger(to, applyToIntegers(op.combine, y.type(), y.integer(to), updates.integer(from)));
            }
        }
    });
}

void kernel(const Range& /*op*/, Inputs /*inputs*/, Tensor& y) {
    std::iota(y.data<int64_t>(), y.data<int64_t>() + y.count(), int64_t{0});
}

void kernel(const NonZero& /*op*/, Inputs inputs, Tensor& y) {
    const Tensor& x = *inputs[0];
    int64_t count = 0;
    for (int64_t i = 0; i < x.count(); ++i) count += x.real(i) != 0 ? 1 : 0;
    const int64_t sizes[] = {std::ssize(x.sizes()), count};
    y.resize(sizes);
    for (int64_t i = 0, found = 0; i < x.count(); ++i) {
        if (x.real(i) == 0) continue;
        for (int64_t axis = sizes[0], rest = i; axis-- > 0; rest /= x.sizes()[axis])
            y.setInteger(axis * count + found, rest % x.sizes()[axis]);
        ++found;
    }
}

}  // namespace minnow::impl::reference
