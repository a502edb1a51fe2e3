// The reference kernels that only move data: Reshape, Concat, Pad and Shape, and the strided copy that serves
// Transpose, Slice and Expand.

#include <algorithm>
#include <cstring>

#include "core/ops/reference/kernels.hpp"
#include "core/tensor/strided_loop.hpp"

namespace minnow::impl::reference {

int64_t padSource(Pad::Mode mode, int64_t index, int64_t size) {
    if (index >= 0 && index < size) return index;
    if (mode == Pad::Mode::Fill) return -1;
    if (mode == Pad::Mode::Edge || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
    const int64_t period = mode == Pad::Mode::Wrap ? size : 2 * size - 2;
    const int64_t phase = (index % period + period) % period;
    return phase < size ? phase : period - phase;
}

void copyRun(const Tensor& x, int64_t from, int64_t fromStride, Tensor& y, int64_t to, int64_t toStride,
             int64_t count) {
    const int bits = bitsOf(x.type());
    if (bits < 8) {
        for (int64_t i = 0; i < count; ++i) y.setInteger(to + i * toStride, x.integer(from + i * fromStride));
        return;
    }
    withElementSize(bits, [&](auto width) {
        const std::byte* source = x.data() + from * width;
        std::byte* target = y.data() + to * width;
        if (count > 1 && fromStride == 1 && toStride == 1) {
            std::memcpy(target, source, count * width);
            return;
        }
        for (int64_t i = 0; i < count; ++i)
            std::memcpy(target + i * toStride * width, source + i * fromStride * width, width);
    });
}

void copyView(const Tensor& x, const Layout& from, Tensor& y, const Layout& to) {
    const StridedLoop loop({from, to}, axesOf(from.rank()), {});
    for (int64_t i = 0; i < loop.count(); i += loop.innerLength()) {
        copyRun(x, from.offset.number() + loop.offset(0, i), loop.stride(0), y, to.offset.number() + loop.offset(1, i),
                loop.stride(1), loop.innerLength());
    }
}

void kernel(const Reshape& /*op*/, Inputs inputs, Tensor& y) { std::memcpy(y.data(), inputs[0]->data(), y.bytes()); }

void kernel(const Concat& op, Inputs inputs, Tensor& y) {
    int64_t start = 0;
    for (const Tensor* part : inputs) {
        const int64_t size = part->sizes()[op.axis];
        copyView(*part, layoutOf(*part), y, layoutOf(y).sliced(op.axis, start, size));
        start += size;
    }
}

void kernel(const Pad& op, Inputs inputs, Tensor& y) {
    const Tensor& x = *inputs[0];
    const Sizes pads = inputs[1]->integers();
    const auto fill = [&](const auto& self, size_t axis, int64_t from, int64_t to) -> void {
        if (axis == x.sizes().size()) return copyRun(x, from, 0, y, to, 0, 1);
        const int64_t size = y.sizes()[axis];
        const int64_t inner = countOf(std::span(y.sizes()).subspan(axis + 1));
        for (int64_t i = 0; i < size; ++i) {
            const int64_t source = padSource(op.mode, i - pads[axis], x.sizes()[axis]);
            if (source < 0) {
                copyRun(*inputs[2], 0, 0, y, (to * size + i) * inner, 1, inner);
            } else {
                self(self, axis + 1, from * x.sizes()[axis] + source, to * size + i);
            }
        }
    };
    fill(fill, 0, 0, 0);
}

void kernel(const ShapeOf& /*op*/, Inputs inputs, Tensor& y) {
    std::ranges::copy(inputs[0]->sizes(), y.data<int64_t>());
}

}  // namespace minnow::impl::reference
