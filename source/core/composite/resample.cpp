#include "core/composite/resample.hpp"

#include "core/composite/decompositions.hpp"

namespace minnow::impl::composite {
namespace {

Var nearest(Var coordinate, Rounding rounding) {
    switch (rounding) {
        case Rounding::HalfDown: return ceil(coordinate - 0.5);
        case Rounding::HalfUp: return floor(coordinate + 0.5);
        case Rounding::Down: return floor(coordinate);
        case Rounding::Up: return ceil(coordinate);
        default: return round(coordinate);
    }
}

int radiusOf(const Filter& filter) { return filter.kind == Interpolation::Cubic ? 2 : 1; }

Var weightAt(Var offset, const Filter& filter) {
    const Var d = abs(offset);
    if (filter.kind == Interpolation::Linear) return maximum(1 - d, 0);
    const double a = filter.cubic;
    return select(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, select(d < 2, a * (((d - 5) * d + 8) * d - 4), 0));
}

Var clamped(Var position, Var size) { return toInteger(clip(position, position.scalar(0), size - 1)); }

struct Tap {
    Vars indices;
    Var weight;
};

Tap withPosition(Tap tap, Var position, Var weight, Var size, Border border) {
    if (border == Border::Zeros) weight = select(0 <= position && position < size, weight, 0);
    if (border == Border::Reflect || border == Border::Symmetric) {
        const Var period = border == Border::Reflect ? maximum(2 * size - 2, 1) : 2 * size;
        position = position % period;
        position = minimum(position, (border == Border::Reflect ? period : period - 1) - position);
    }
    tap.indices.push_back(clamped(position, size));
    return {tap.indices, tap.weight * weight};
}

}  // namespace

Vars resizeTables(Var x, int64_t axis, Var coordinates, const Filter& filter, const std::optional<Var>& shrink) {
    const Var size = cast(x.size(axis), coordinates.type());
    if (filter.kind == Interpolation::Nearest)
        return {cast(clip(nearest(coordinates, filter.rounding), size.scalar(0), size - 1), DataType::Int32)};

    // The tables are [outputs, taps].
    const Var scale = shrink.value_or(coordinates.scalar(1));
    const Var reach = ceil(radiusOf(filter) / scale);
    const Var centers = unsqueeze(coordinates, {1});
    const Var taps = floor(centers) + (cast(iota(2 * reach), coordinates.type()) + 1 - reach);
    Var weights = weightAt((taps - centers) * scale, filter);
    if (filter.excludesOutside) weights = select(0 <= taps && taps < size, weights, 0);
    // A start far outside the input reads the same edge as one that is just outside.
    const Var starts = clip(floor(coordinates) + 1 - reach, -2 * reach, size);
    return {cast(starts, DataType::Int32), cast(weights / sum(weights, {1}), x.type())};
}

Var decomposition(const Resize& op, const Vars& inputs) {
    Var x = inputs[0];
    for (size_t i = op.axes.size(); i-- > 0;) {
        const int64_t axis = op.axes[i];
        const Var starts = toInteger(inputs[op.startsInput(i)]);
        const auto read = [&](Var taps) { return gather(x, axis, {clamped(taps, x.size(axis))}); };
        if (op.isNearest) {
            x = read(starts);
            continue;
        }
        const Var weights = inputs[op.weightsInput(i)];
        const auto shaped = [&](Var table) {
            return reshape(table, {table.sizes(), x.integers(Sizes(x.rank() - axis - 1, 1))});
        };
        // Two taps become two Gathers, which fuse and need no intermediate tensor of twice the size.
        const auto tap = [&](int64_t k) { return read(starts + x.integer(k)) * shaped(pick(weights, 1, k)); };
        if (weights.shape()[1] == 2) {
            const Var first = tap(0);
            x = first + tap(1);
        } else {
            x = sum(read(unsqueeze(starts, {1}) + iota(weights.size(1))) * shaped(weights), {axis + 1}, false);
        }
    }
    return x;
}

Var sample(Var x, Var batchIndex, const Vars& coordinates, const Filter& filter, Border border, Function combine) {
    std::vector<Tap> taps{{{batchIndex}, coordinates.at(0).scalar(1)}};
    for (int64_t i = 0; i < std::ssize(coordinates); ++i) {
        const Var at = coordinates[i];
        const Var size = toScalar(cast(x.size(1 + i), at.type()));
        std::vector<Tap> finer;
        const auto addPosition = [&](Var position, Var weight) {
            for (const Tap& tap : taps) finer.push_back(withPosition(tap, position, weight, size, border));
        };
        if (filter.kind == Interpolation::Nearest) addPosition(nearest(at, filter.rounding), at.scalar(1));
        for (int k = 1 - radiusOf(filter); filter.kind != Interpolation::Nearest && k <= radiusOf(filter); ++k) {
            const Var position = floor(at) + k;
            addPosition(position, weightAt(position - at, filter));
        }
        taps = std::move(finer);
    }
    std::optional<Var> result;
    for (const Tap& tap : taps) {
        const Var part = gather(x, 0, tap.indices) * unsqueeze(cast(tap.weight, x.type()), {-1});
        result = result ? call(combine, {*result, part}) : part;
    }
    return *result;
}

Var decomposition(const GridSample& op, const Vars& inputs) {
    const Var x = inputs[0];
    const Var grid = inputs[1];
    const int64_t count = x.rank() - 2;
    Vars coordinates;
    for (int64_t i = 0; i < count; ++i) {
        const Var share = pick(grid, -1, count - 1 - i) + 1;
        const Var size = cast(x.size(2 + i), share.type());
        coordinates.push_back(op.alignsCorners ? share * ((size - 1) / 2) : (share * size - 1) / 2);
    }
    const Filter filter{op.interpolation, op.rounding};
    return moveAxis(sample(moveAxis(x, 1, -1), positions(coordinates[0], 0), coordinates, filter, op.border), -1, 1);
}

}  // namespace minnow::impl::composite
