// The reference kernels of the ops that move data by index or produce indices: Gather, Scatter, Range and NonZero.

#include <algorithm>
#include <array>
#include <cstring>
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

/// Lists in y the coordinates of each element i of x for which flag(i) is 1 and not 0.
template <class Flag>
void listCoordinates(const Tensor& x, Tensor& y, Flag flag) {
    const int64_t rank = std::ssize(x.sizes());
    int64_t count = 0;
    for (int64_t i = 0, end = x.count(); i < end; ++i) count += flag(i);
    y.resize(std::array{rank, count});
    if (y.count() == 0) return;
    const int64_t length = x.sizes().back();
    int64_t* const columns = y.data<int64_t>() + (rank - 1) * count;
    for (int64_t row = 0, found = 0; row * length < x.count(); ++row) {
        const int64_t first = found;
        // Each column is stored, and the next one overwrites it unless it counts. So no branch depends on the data.
        for (int64_t c = 0; c < length && found < count; found += flag(row * length + c++)) columns[found] = c;
        for (int64_t axis = rank - 1, rest = row; found > first && axis-- > 0; rest /= x.sizes()[axis])
            std::fill_n(y.data<int64_t>() + axis * count + first, found - first, rest % x.sizes()[axis]);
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

void kernel(const NonZero& op, Inputs inputs, Tensor& y) {
    const Tensor& x = *inputs[0];
    if (bitsOf(x.type()) < 8) {
        const Tensor bytes = compute(Elementwise{Function::Cast, DataType::Int8}, inputs);
        return kernel(op, std::array{&bytes}, y);
    }
    withElementSize(bitsOf(x.type()), [&](auto width) {
        // A float is 0 whatever its sign bit.
        const uint64_t mask = isFloat(x.type()) ? (uint64_t{1} << (8 * width - 1)) - 1 : UINT64_MAX;
        listCoordinates(x, y, [mask, width, data = x.data()](int64_t i) -> int64_t {
            uint64_t bits = 0;
            std::memcpy(&bits, data + i * width, width);
            return (bits & mask) != 0 ? 1 : 0;
        });
    });
}

}  // namespace minnow::impl::reference
