// Lowers the ops that repeat, mirror or regroup the elements of a feature map: Tile, symmetric Pad, DepthToSpace (pixel
// shuffle), SpaceToDepth, SpaceToBatch and BatchToSpace.

#pragma once

#include "converter/lowering/composite.hpp"

namespace minnow::impl::converter {

/// Repeats x along each axis as often as that axis's entry in `repeats` says.
Var tile(Var x, Var repeats);
/// Converts a table with a row (before, after) for each axis to the list that pad() takes.
inline Var fromPadRows(Var rows) {
    return toList(transpose(reshape(toInteger(rows), {rows.integers({-1, 2})}), {1, 0}));
}
/// Pads by mirroring with the edge element repeated, as NumPy's mode "symmetric" does.
Var padSymmetric(Var x, Var pads);

// The next two take a feature map with its channels on axis 1, or on the last axis.

/// The input's channels are ordered [block row, block column, output channel], as in ONNX's DCR mode. With
/// `channelsOutermost` they are [output channel, block row, block column], as in CRD.
Var depthToSpace(Var x, int64_t block, bool channelsLast, bool channelsOutermost = false);
Var spaceToDepth(Var x, int64_t block, bool channelsLast);

// The next two take [batch, spatial..., others...], with a block size and a row of pads or crops for each spatial axis.

Var spaceToBatch(Var x, const Sizes& blocks, Var pads);
Var batchToSpace(Var x, const Sizes& blocks, Var crops);

}  // namespace minnow::impl::converter
