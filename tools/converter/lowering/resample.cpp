#include "converter/lowering/resample.hpp"

namespace minnow::impl::converter {
namespace {

Var nearest(Var coordinate, Filter::Rounding rounding) {
    switch (rounding) {
        case Filter::Rounding::HalfDown: return ceil(coordinate - 0.5);
        case Filter::Rounding::HalfUp: return floor(coordinate + 0.5);
        case Filter::Rounding::Down: return floor(coordinate);
        case Filter::Rounding::Up: return ceil(coordinate);
        default: return round(coordinate);
    }
}

int radiusOf(const Filter& filter) { return filter.kind == Filter::Kind::Cubic ? 2 : 1; }

Var weightAt(Var offset, const Filter& filter) {
    const Var d = abs(offset);
    if (filter.kind == Filter::Kind::Linear) return maximum(1 - d, 0);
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

Var resampleAxis(Var x, int64_t axis, Var coordinates, const Filter& filter, const std::optional<Var>& shrink) {
    axis = x.axis(axis);
    const Var size = cast(x.size(axis), coordinates.type());
    if (filter.kind == Filter::Kind::Nearest)
        return gather(x, axis, {clamped(nearest(coordinates, filter.rounding), size)});

    // The tables are [outputs, taps].
    const Var scale = shrink.value_or(coordinates.scalar(1));
    const Var reach = ceil(radiusOf(filter) / scale);
    const Var centers = unsqueeze(coordinates, {1});
    const Var taps = floor(centers) + (cast(iota(2 * reach), coordinates.type()) + 1 - reach);
    Var weights = weightAt((taps - centers) * scale, filter);
    if (filter.excludesOutside) weights = select(0 <= taps && taps < size, weights, 0);
    weights = cast(weights / sum(weights, {1}), x.type());
    const auto shaped = [&](Var table) {
        return reshape(table, {table.sizes(), x.integers(Sizes(x.rank() - axis - 1, 1))});
    };
    const Var indices = clamped(taps, size);
    if (taps.shape()[1] != 2) return sum(gather(x, axis, {indices}) * shaped(weights), {axis + 1}, false);
    // Two taps become two Gathers, which fuse and need no intermediate tensor of twice the size.
    const auto tap = [&](int64_t k) { return gather(x, axis, {pick(indices, 1, k)}) * shaped(pick(weights, 1, k)); };
    const Var first = tap(0);
    return first + tap(1);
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
        if (filter.kind == Filter::Kind::Nearest) addPosition(nearest(at, filter.rounding), at.scalar(1));
        for (int k = 1 - radiusOf(filter); filter.kind != Filter::Kind::Nearest && k <= radiusOf(filter); ++k) {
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

Var sampleGrid(Var x, Var grid, Filter::Kind kind, Border border, bool corners, Filter::Rounding rounding) {
    const int64_t count = x.rank() - 2;
    if (count < 1 || grid.rank() != x.rank() || grid.shape().back() != count)
        invalid("the grid {} does not fit the input {}", toText(grid.shape()), toText(x.shape()));
    const Var channelsLast = moveAxis(isFloat(x.type()) ? x : cast(x, DataType::Float32), 1, -1);
    Vars coordinates;
    for (int64_t i = 0; i < count; ++i) {
        const Var share = pick(grid, -1, count - 1 - i) + 1;
        const Var size = cast(x.size(2 + i), share.type());
        coordinates.push_back(corners ? share * ((size - 1) / 2) : (share * size - 1) / 2);
    }
    return cast(
        moveAxis(sample(channelsLast, positions(coordinates[0], 0), coordinates, {kind, rounding}, border), -1, 1),
        x.type());
}

}  // namespace minnow::impl::converter
