#include "core/graph/shapes.hpp"

#include <algorithm>

namespace minnow::impl::composite {

Axes sortedAxes(Var x, Axes axes, int64_t extra) {
    for (int64_t& axis : axes) axis = x.axis(axis, extra);
    std::ranges::sort(axes);
    if (std::ranges::adjacent_find(axes) != axes.end()) invalid("the axes {} repeat", toText(axes));
    return axes;
}

Var concat(const Vars& parts, int64_t axis) {
    if (parts.empty()) invalid("it has no input");
    return parts.size() == 1 ? parts[0] : add(Concat{parts[0].axis(axis)}, parts);
}

Var stack(const Vars& parts, int64_t axis) {
    Vars slices;
    for (const Var& part : parts) slices.push_back(unsqueeze(part, {axis}));
    return concat(slices, axis);
}

Var reshape(Var x, const Vars& shape) {
    const Var sizes = shape.empty() ? x.integers({}) : concat(shape);
    return x.builder()[sizes.id()].elements == x.shape() ? x : add(Reshape{}, {x, sizes});
}

Var expand(Var x, const Vars& shape) { return add(Expand{}, {x, concat(shape)}); }

Var transpose(Var x, Axes permutation) {
    for (int64_t& axis : permutation) axis = x.axis(axis);
    return permutation == axesOf(x.rank()) ? x : add(Transpose{std::move(permutation)}, {x});
}

Var moveAxis(Var x, int64_t from, int64_t to) {
    Axes order = axesOf(x.rank(), {x.axis(from)});
    order.insert(order.begin() + x.axis(to), from);
    return transpose(x, order);
}

Var squeeze(Var x, Axes axes) {
    Vars shape;
    for (const int64_t axis : axesOf(x.rank(), sortedAxes(x, std::move(axes)))) shape.push_back(x.size(axis));
    return reshape(x, shape);
}

Var unsqueeze(Var x, Axes axes) {
    Vars shape;
    for (const int64_t axis : axesOf(x.rank())) shape.push_back(x.size(axis));
    const int64_t extra = std::ssize(axes);
    for (const int64_t axis : sortedAxes(x, std::move(axes), extra))
        shape.insert(shape.begin() + axis, x.integers({1}));
    return reshape(x, shape);
}

Var splitAxis(Var x, int64_t axis, const Sizes& sizes) {
    Sizes known = sizes;
    std::erase(known, -1);
    if (sizes.size() - known.size() > 1 || countOf(known) == 0) invalid("an axis cannot be cut into {}", toText(sizes));
    Vars shape{x.sizes(0, x.axis(axis))};
    for (const int64_t size : sizes)
        shape.push_back(size < 0 ? x.size(axis) / x.integer(countOf(known)) : x.integers({size}));
    shape.push_back(x.sizes(x.axis(axis) + 1, x.rank()));
    return reshape(x, shape);
}

Var mergeAxes(Var x, int64_t first, int64_t end) {
    return reshape(x, {x.sizes(0, first), productOf(x.sizes(first, end)), x.sizes(end, x.rank())});
}

Var flatten(Var x, int64_t axis) {
    return reshape(x, {productOf(x.sizes(0, axis)), productOf(x.sizes(axis, x.rank()))});
}

Var alongAxis(Var values, int64_t axis, int64_t rank) {
    if (axis < 0 || axis >= rank) invalid("a tensor of rank {} has no axis {}", rank, axis);
    return reshape(values, {productOf(values.sizes()), values.integers(Sizes(rank - axis - 1, 1))});
}

Var slice(Var x, int64_t axis, Var start, Var end, int64_t step) {
    return add(Slice{{x.axis(axis)}, {step}}, {x, toList(start), toList(end)});
}

Var slice(Var x, int64_t axis, int64_t start, int64_t end, int64_t step) {
    return add(Slice{{x.axis(axis)}, {step}}, {x, x.integers({start}), x.integers({end})});
}

Var pick(Var x, int64_t axis, int64_t index) {
    return squeeze(slice(x, axis, index, index == -1 ? kEnd : index + 1), {axis});
}

Vars chunks(Var x, int64_t axis, int64_t count) {
    if (count < 1) invalid("it has no output");
    const Var size = (x.size(axis) + x.integer(count - 1)) / x.integer(count);
    Vars parts;
    for (int64_t i = 0; i < count; ++i) parts.push_back(slice(x, axis, size * x.integer(i), size * x.integer(i + 1)));
    return parts;
}

Vars split(Var x, int64_t axis, Var sizes) {
    Vars parts;
    Var start = x.integers({0});
    for (int64_t i = 0; i < product(sizes.shape()).number(); ++i) {
        const Var end = start + at(sizes, i);
        parts.push_back(slice(x, axis, start, end));
        start = end;
    }
    const Dim total = x.shape()[x.axis(axis)];
    if (start.constant() && total.isNumber() && total != start.constant()->integer(0))
        invalid("the parts add up to {}, and the axis has the size {}", start.constant()->integer(0), total.text());
    return parts;
}

Vars splitWithRest(Var x, int64_t axis, Var sizes) {
    return split(x, axis, select(sizes < 0, x.size(axis) - add(Reduce{Reduce::Kind::Sum, {0}}, {sizes}) - 1, sizes));
}

Var pad(Var x, Var pads, Var fill, Pad::Mode mode) {
    const Sizes amounts = pads.constant() ? pads.constant()->integers() : Sizes{};
    if (std::ssize(amounts) != 2 * x.rank() ||
        std::ranges::any_of(amounts, [](int64_t amount) { return amount > 0; })) {
        return add(Pad{mode}, {x, pads, fill});
    }
    for (const int64_t axis : axesOf(x.rank())) {
        const int64_t after = amounts[x.rank() + axis];
        if (amounts[axis] < 0 || after < 0)
            x = slice(x, axis, -x.integer(amounts[axis]), x.size(axis) + x.integer(after));
    }
    return x;
}

Var fitAxis(Var x, int64_t axis, Var size, double fill) {
    axis = x.axis(axis);
    const Vars pads{x.integers(Sizes(x.rank() + axis, 0)), size - x.size(axis),
                    x.integers(Sizes(x.rank() - axis - 1, 0))};
    return pad(x, concat(pads), x.scalar(fill));
}

Var productOf(Var sizes) { return add(Reduce{Reduce::Kind::Product, {0}}, {sizes}); }

Var iota(Var count) { return add(Range{}, {toList(toInteger(count))}); }

Var positions(Var x, int64_t axis) { return alongAxis(iota(x.size(axis)), x.axis(axis), x.rank()); }

Var gather(Var x, int64_t axis, const Vars& indices) {
    // A constant index or a list of consecutive ones, into an axis of known size, becomes a slice, which is a view.
    const Constant index = indices.size() == 1 && indices[0].rank() <= 1 ? indices[0].constant() : nullptr;
    if (const Dim size = x.shape()[x.axis(axis)];
        index && index->count() > 0 && !isFloat(index->type()) && size.isNumber()) {
        const int64_t first = index->integer(0) + (index->integer(0) < 0 ? size.number() : 0);
        bool isSlice = first >= 0 && first <= size.number() - index->count();
        for (int64_t i = 1; isSlice && i < index->count(); ++i) isSlice = index->integer(i) == index->integer(0) + i;
        if (isSlice && indices[0].rank() == 0) return pick(x, axis, first);
        if (isSlice && !x.constant()) return slice(x, axis, first, first + index->count());
    }
    Vars inputs = indices;
    inputs.insert(inputs.begin(), x);
    return add(Gather{x.axis(axis)}, inputs);
}

Var scatter(Var x, int64_t axis, const Vars& indices, Var updates, Function combine) {
    Vars inputs = indices;
    inputs.insert(inputs.begin(), {x, updates});
    return add(Scatter{x.axis(axis), combine}, inputs);
}

Vars elementIndices(Var indices, int64_t axis) {
    Vars all;
    for (const int64_t other : axesOf(indices.rank()))
        all.push_back(other == indices.axis(axis) ? indices : positions(indices, other));
    return all;
}

}  // namespace minnow::impl::composite
