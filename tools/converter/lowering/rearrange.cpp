#include "converter/lowering/rearrange.hpp"

namespace minnow::impl::converter {
namespace {

void checkBlocks(Var x, int64_t block) {
    if (block < 1 || block > INT16_MAX || x.rank() != 4)
        invalid("it takes a positive block size and an input of rank 4");
}

/// Extends the pads of the spatial axes with zeros for the other axes. The builder tracks values through a Concat, so
/// the other axes keep their known sizes.
Var padsOnAllAxes(Var x, Var rows) {
    const Var table = reshape(toInteger(rows), {x.integers({-1, 2})});
    const Var none = reshape(x.integers({0, 0}), {x.integers({1, 2})});
    const Var others = expand(none, {x.integers({x.rank() - 1}) - table.size(0), table.size(1)});
    return fromPadRows(concat({none, table, others}));
}

}  // namespace

Var tile(Var x, Var repeats) {
    if (repeats.shape() != Shape{x.rank()}) invalid("it needs {} repeats, not {}", x.rank(), toText(repeats.shape()));
    // Each repeat is a new axis in a view. One Reshape merges them all, and is the only copy.
    Var view = x;
    Vars sizes;
    for (int64_t axis = x.rank(); axis-- > 0;) {
        const Var times = toInteger(at(repeats, axis));
        const bool isOnce = times.constant() && times.constant()->integer(0) == 1;
        sizes.insert(sizes.begin(), isOnce ? x.size(axis) : x.size(axis) * times);
        if (isOnce) continue;
        view = view.rank() == kMaxRank ? gather(view, axis, {iota(sizes[0]) % x.size(axis)})
                                       : expand(unsqueeze(view, {axis}), {times, view.sizes(axis, view.rank())});
    }
    return view.rank() == x.rank() ? view : reshape(view, sizes);
}

Var padSymmetric(Var x, Var pads) {
    for (const int64_t axis : axesOf(x.rank())) {
        const Var before = at(pads, axis);
        const Var added = before + at(pads, x.rank() + axis);
        if (added.constant() && added.constant()->integer(0) == 0) continue;
        const Var indices = (iota(x.size(axis) + added) - before) % (2 * x.size(axis));
        x = gather(x, axis, {minimum(indices, 2 * x.size(axis) - 1 - indices)});
    }
    return x;
}

Var depthToSpace(Var x, int64_t block, bool channelsLast, bool channelsOutermost) {
    checkBlocks(x, block);
    const int64_t channels = channelsLast ? 3 : 1;
    const int64_t row = channelsLast ? 1 : 4;
    const int64_t blockRow = channels + (channelsOutermost ? 1 : 0);
    Axes order{0, row, blockRow, row + 1, blockRow + 1};
    order.insert(channelsLast ? order.end() : order.begin() + 1, channels + (channelsOutermost ? 0 : 2));
    const Var y =
        transpose(splitAxis(x, channels, channelsOutermost ? Sizes{-1, block, block} : Sizes{block, block, -1}), order);
    const Var spatial = (channelsLast ? x.sizes(1, 3) : x.sizes(2, 4)) * x.integer(block);
    return reshape(y, channelsLast ? Vars{x.size(0), spatial, y.size(5)} : Vars{y.sizes(0, 2), spatial});
}

Var spaceToDepth(Var x, int64_t block, bool channelsLast) {
    checkBlocks(x, block);
    const int64_t row = channelsLast ? 1 : 2;
    x = splitAxis(splitAxis(x, row + 1, {-1, block}), row, {-1, block});
    return channelsLast ? mergeAxes(transpose(x, {0, 1, 3, 2, 4, 5}), 3, 6)
                        : mergeAxes(transpose(x, {0, 3, 5, 1, 2, 4}), 1, 4);
}

Var spaceToBatch(Var x, const Sizes& blocks, Var pads) {
    x = pad(x, padsOnAllAxes(x, pads), x.scalar(0));
    for (int64_t i = std::ssize(blocks); i-- > 0;)
        x = mergeAxes(moveAxis(splitAxis(x, 1 + i, {-1, blocks[i]}), 2 + i, 0), 0, 2);
    return x;
}

Var batchToSpace(Var x, const Sizes& blocks, Var crops) {
    for (int64_t i = 0; i < std::ssize(blocks); ++i)
        x = mergeAxes(moveAxis(splitAxis(x, 0, {blocks[i], -1}), 0, 2 + i), 1 + i, 3 + i);
    return pad(x, -padsOnAllAxes(x, crops), x.scalar(0));
}

}  // namespace minnow::impl::converter
