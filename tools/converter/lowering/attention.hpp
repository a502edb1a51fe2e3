#pragma once

#include "converter/lowering/algebra.hpp"

namespace minnow::impl::converter {

// The parts of attention, on tensors [batch, heads, positions, depth]. Several query heads may share a key head.

/// From [batch, positions, heads * depth], and back.
inline Var splitHeads(Var x, int64_t heads) { return moveAxis(splitAxis(x, 2, {heads, -1}), 2, 1); }
inline Var joinHeads(Var x) { return mergeAxes(moveAxis(x, 1, 2), 2, 4); }

/// [batch, heads, queries, keys], or [batch, key heads, group, queries, keys] if heads are shared: a Reshape between
/// the two MatMuls would keep backends from fusing them. A scale of 0 means 1 / sqrt(depth).
Var attentionScores(Var queries, Var keys, double scale);
/// Returns a mask or bias that broadcasts against [batch, heads, queries, keys], shaped to do so against `scores`.
Var againstScores(Var x, Var scores);
/// Returns scores, or what has their first axes, as [batch, heads, ...].
inline Var ungrouped(Var x) { return x.rank() == 5 ? mergeAxes(x, 1, 3) : x; }
/// Each key's index, shaped to broadcast against scores.
inline Var keyPositions(Var keys) { return iota(keys.size(2)); }
/// Each query's sum of the values, under these weights.
Var attend(Var weights, Var values);
/// A cap of 0 means none.
inline Var softCap(Var scores, double cap) { return cap > 0 ? tanh(scores / cap) * cap : scores; }

/// Turns the first pairs of each head by angles whose cosines and sines are [batch, positions, pairs]. A pair is two
/// neighbours if `interleaved`, else one of each half.
Var rotate(Var x, Var cosines, Var sines, bool interleaved);

}  // namespace minnow::impl::converter
