#include "converter/lowerings.hpp"

#include <algorithm>

#include "core/base/error.hpp"

namespace minnow::impl::converter {
namespace {

Axes sortedAxes(Var x, Axes axes, int64_t extra = 0) {
    for (int64_t& axis : axes) axis = x.axis(axis, extra);
    std::ranges::sort(axes);
    if (std::ranges::adjacent_find(axes) != axes.end()) invalid("the axes {} repeat", toText(axes));
    return axes;
}

}  // namespace

Var concat(const Vars& parts, int64_t axis) {
    if (parts.empty()) invalid("it has no input");
    return parts.size() == 1 ? parts[0] : add(Concat{parts[0].axis(axis)}, parts);
}

Var reshape(Var x, const Vars& shape) { return add(Reshape{}, {x, shape.empty() ? x.integers({}) : concat(shape)}); }

Var transpose(Var x, Axes permutation) {
    for (int64_t& axis : permutation) axis = x.axis(axis);
    return permutation == axesOf(x.rank()) ? x : add(Transpose{std::move(permutation)}, {x});
}

Var slice(Var x, int64_t axis, Var start, Var end) { return add(Slice{{x.axis(axis)}, {1}}, {x, start, end}); }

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

Var productOf(Var sizes) {
    Var result = sizes.integers({1});
    for (int64_t i = 0; i < sizes.shape().at(0).number(); ++i) {
        result = result * slice(sizes, 0, sizes.integers({i}), sizes.integers({i + 1}));
    }
    return result;
}

Var flatten(Var x, int64_t axis) {
    return reshape(x, {productOf(x.sizes(0, axis)), productOf(x.sizes(axis, x.rank()))});
}

Var alongAxis(Var values, int64_t axis, int64_t rank) {
    if (axis >= rank) invalid("a tensor of rank {} has no axis {}", rank, axis);
    return reshape(values, {productOf(values.sizes()), values.integers(Sizes(rank - axis - 1, 1))});
}

Var reduce(Reduce::Kind kind, Var x, Axes axes, bool keepDims) {
    return add(Reduce{kind, sortedAxes(x, std::move(axes)), keepDims}, {x});
}

Var matmul(Var a, Var b) {
    if (a.rank() == 1) return squeeze(matmul(unsqueeze(a, {0}), b), {b.rank() == 1 ? -1 : -2});
    if (b.rank() == 1) return squeeze(matmul(a, unsqueeze(b, {1})), {-1});
    return add(MatMul{}, {a, b});
}

Var softmax(Var x, int64_t axis) {
    const Var powers = exp(x - reduce(Reduce::Kind::Max, x, {axis}));
    return powers / reduce(Reduce::Kind::Sum, powers, {axis});
}

Var logSoftmax(Var x, int64_t axis) {
    const Var shifted = x - reduce(Reduce::Kind::Max, x, {axis});
    return shifted - log(reduce(Reduce::Kind::Sum, exp(shifted), {axis}));
}

}  // namespace minnow::impl::converter
