#include "core/tensor/layout.hpp"

#include <algorithm>

namespace minnow::impl {

Axes axesOf(size_t rank, const Axes& except) {
    Axes axes;
    for (int64_t axis = 0; axis < static_cast<int64_t>(rank); ++axis) {
        if (std::ranges::find(except, axis) == except.end()) axes.push_back(axis);
    }
    return axes;
}

Layout Layout::dense(const Shape& shape) { return packed(shape, axesOf(shape.size())); }

Layout Layout::packed(const Shape& shape, const Axes& order, int64_t lanes) {
    Layout layout{shape, std::vector<Dim>(shape.size())};
    Dim stride = 1;
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
        layout.strides[*axis] = stride;
        stride = axis == order.rbegin() ? divideUp(shape[*axis], lanes) * lanes : stride * shape[*axis];
    }
    return layout;
}

bool Layout::isDense() const {
    const Layout flat = merged();
    return offset == 0 && (flat.rank() == 0 || (flat.rank() == 1 && flat.strides[0] == 1));
}

Layout Layout::selected(const Axes& axes) const {
    Layout result{{}, {}, offset};
    for (const int64_t axis : axes) {
        result.shape.push_back(shape[axis]);
        result.strides.push_back(strides[axis]);
    }
    return result;
}

Layout Layout::sliced(int64_t axis, const Dim& start, const Dim& count, int64_t step) const {
    Layout result = *this;
    result.offset = offset + start * strides[axis];
    result.shape[axis] = count;
    if (count != 1) result.strides[axis] = strides[axis] * step;
    return result;
}

Layout Layout::broadcast(const Shape& to) const {
    Layout result{to, std::vector<Dim>(to.size()), offset};
    const size_t lead = to.size() - rank();
    for (size_t axis = 0; axis < rank(); ++axis) {
        // A dynamic size may turn out to be 1 and so be broadcast. The factor min(size - 1, 1) makes its stride 0 then.
        const bool same = shape[axis] == to[lead + axis];
        result.strides[lead + axis] = same ? strides[axis] : strides[axis] * min(shape[axis] - 1, Dim(1));
    }
    return result;
}

Layout Layout::withAxis(int64_t axis) const {
    Layout result = *this;
    result.shape.insert(result.shape.begin() + axis, 1);
    result.strides.insert(result.strides.begin() + axis, 0);
    return result;
}

Layout Layout::withAxesReplaced(int64_t first, int64_t count, const Shape& to) const {
    Layout result{to, std::vector<Dim>(to.size()), offset};
    std::copy_n(strides.begin(), first, result.strides.begin());
    std::copy_backward(strides.begin() + first + count, strides.end(), result.strides.end());
    return result;
}

Layout Layout::split(int64_t axis, const Dim& outer, const Dim& inner) const {
    Layout result = withAxis(axis);
    result.shape[axis] = outer;
    result.strides[axis] = strides[axis] * inner;
    result.shape[axis + 1] = inner;
    return result;
}

Layout Layout::merged() const {
    Layout result{{}, {}, offset};
    for (size_t axis = 0; axis < rank(); ++axis) {
        if (shape[axis] == 1) continue;
        if (result.rank() > 0 && result.strides.back() == strides[axis] * shape[axis]) {
            result.shape.back() = result.shape.back() * shape[axis];
            result.strides.back() = strides[axis];
        } else {
            result.shape.push_back(shape[axis]);
            result.strides.push_back(strides[axis]);
        }
    }
    return result;
}

std::optional<Layout> Layout::reshaped(const Shape& to) const {
    Layout result{to, std::vector<Dim>(to.size()), offset};
    const Layout runs = merged();
    if (runs.rank() == 0 || product(shape) == 0) return result;

    // From the inside out, each evenly strided run must be used up by whole axes. The outermost takes what is left.
    size_t run = runs.rank() - 1;
    Dim used = 1;
    for (size_t axis = to.size(); axis-- > 0;) {
        result.strides[axis] = runs.strides[run] * used;
        used = used * to[axis];
        if (run > 0 && used == runs.shape[run]) {
            --run;
            used = 1;
        }
    }
    return run == 0 ? std::optional(result) : std::nullopt;
}

Sizes Layout::offsets() const {
    if (std::ranges::count(shape, 0) > 0) return {};
    Sizes result{offset.number()};
    for (size_t axis = 0; axis < rank(); ++axis) {
        const int64_t size = shape[axis].number();
        const int64_t stride = strides[axis].number();
        Sizes longer;
        longer.reserve(result.size() * size);
        for (const int64_t start : result) {
            for (int64_t i = 0; i < size; ++i) longer.push_back(start + i * stride);
        }
        result = std::move(longer);
    }
    return result;
}

}  // namespace minnow::impl
