#pragma once

#include "converter/lowering/shapes.hpp"

// Repeating, mirroring and regrouping the cells of a picture.

namespace minnow::impl::converter {

/// `repeats` has a number for each axis.
Var tile(Var x, Var repeats);
/// A table with a row (before, after) for each axis, as the list that pad() takes.
inline Var fromPadRows(Var rows) {
    return toList(transpose(reshape(toInteger(rows), {rows.integers({-1, 2})}), {1, 0}));
}
/// Mirrors on the outer side of the edge's cell.
Var padSymmetric(Var x, Var pads);

// These take a picture with its channels on axis 1, or on the last axis.

/// The channels count through a block's cells first, and within each through the result's channels; or with
/// `channelsOutermost`, the other way round.
Var depthToSpace(Var x, int64_t block, bool channelsLast, bool channelsOutermost = false);
Var spaceToDepth(Var x, int64_t block, bool channelsLast);

// These take [batch, spatial..., others...], with a block size and a row of pads or crops for each spatial axis.

Var spaceToBatch(Var x, const Sizes& blocks, Var pads);
Var batchToSpace(Var x, const Sizes& blocks, Var crops);

}  // namespace minnow::impl::converter
