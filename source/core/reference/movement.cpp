#include <algorithm>
#include <cstring>

#include "core/base/error.hpp"
#include "core/reference/kernels.hpp"

namespace minnow::impl::reference {
namespace {

void copyElement(const Tensor& x, int64_t from, Tensor& y, int64_t to) {
    if (const int64_t bytes = bitsOf(x.type()) / 8; bytes > 0) {
        std::memcpy(y.data() + to * bytes, x.data() + from * bytes, bytes);
    } else {
        y.setInteger(to, x.integer(from));
    }
}

/// Which of `size` elements stands at `index`, or -1 for the fill.
int64_t padSource(Pad::Mode mode, int64_t index, int64_t size) {
    if (index >= 0 && index < size) return index;
    if (mode == Pad::Mode::Fill) return -1;
    if (mode == Pad::Mode::Edge || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
    const int64_t period = mode == Pad::Mode::Wrap ? size : 2 * size - 2;
    const int64_t phase = (index % period + period) % period;
    return phase < size ? phase : period - phase;
}

}  // namespace

void copyView(const Tensor& x, const Layout& from, Tensor& y) {
    int64_t to = 0;
    for (const int64_t offset : from.offsets()) copyElement(x, offset, y, to++);
}

void kernel(const Reshape& /*op*/, Inputs inputs, Tensor& y) { std::memcpy(y.data(), inputs[0]->data(), y.bytes()); }

void kernel(const Concat& op, Inputs inputs, Tensor& y) {
    int64_t start = 0;
    for (const Tensor* part : inputs) {
        const int64_t size = part->sizes()[op.axis];
        int64_t from = 0;
        for (const int64_t to : layoutOf(y).sliced(op.axis, start, size).offsets()) copyElement(*part, from++, y, to);
        start += size;
    }
}

void kernel(const Pad& op, Inputs inputs, Tensor& y) {
    const Tensor& x = *inputs[0];
    const Sizes pads = inputs[1]->integers();
    for (int64_t to = 0; to < y.count(); ++to) {
        int64_t from = 0;
        int64_t stride = 1;
        int64_t rest = to;
        for (size_t axis = x.sizes().size(); axis-- > 0 && from >= 0;) {
            const int64_t source = padSource(op.mode, rest % y.sizes()[axis] - pads[axis], x.sizes()[axis]);
            from = source < 0 ? -1 : from + source * stride;
            stride *= x.sizes()[axis];
            rest /= y.sizes()[axis];
        }
        copyElement(from < 0 ? *inputs[2] : x, std::max<int64_t>(from, 0), y, to);
    }
}

void kernel(const Gather& op, Inputs inputs, Tensor& y) {
    const std::span<const int64_t> sizes = inputs[0]->sizes();
    const int64_t outer = countOf(sizes.first(op.axis));
    const int64_t size = sizes[op.axis];
    const int64_t inner = countOf(sizes.subspan(op.axis + 1));
    const Sizes indices = inputs[1]->integers();
    int64_t to = 0;
    for (int64_t o = 0; o < outer; ++o) {
        for (const int64_t index : indices) {
            if (index < -size || index >= size) invalid("the index {} is outside an axis of size {}", index, size);
            const int64_t from = (o * size + (index < 0 ? index + size : index)) * inner;
            for (int64_t i = 0; i < inner; ++i) copyElement(*inputs[0], from + i, y, to++);
        }
    }
}

void kernel(const ShapeOf& /*op*/, Inputs inputs, Tensor& y) {
    std::ranges::copy(inputs[0]->sizes(), y.data<int64_t>());
}

void kernel(const NonZero& /*op*/, Inputs inputs, Tensor& y) {
    const Tensor& x = *inputs[0];
    int64_t count = 0;
    for (int64_t i = 0; i < x.count(); ++i) count += x.real(i) != 0 ? 1 : 0;
    const int64_t sizes[] = {std::ssize(x.sizes()), count};
    y.resize(sizes);
    for (int64_t i = 0, found = 0; i < x.count(); ++i) {
        if (x.real(i) == 0) continue;
        for (int64_t axis = sizes[0], rest = i; axis-- > 0; rest /= x.sizes()[axis]) {
            y.setInteger(axis * count + found, rest % x.sizes()[axis]);
        }
        ++found;
    }
}

}  // namespace minnow::impl::reference
