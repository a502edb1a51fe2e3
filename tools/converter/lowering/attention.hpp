// The building blocks of attention (multi-head and grouped-query attention, soft capping and rotary embedding), on
// tensors [batch, heads, positions, depth]. They lower onto MatMul and pointwise ops, which the backends fuse again.

#pragma once

#include "converter/lowering/algebra.hpp"

namespace minnow::impl::converter {

/// These convert [batch, positions, heads * depth] to [batch, heads, positions, depth], and back.
inline Var splitHeads(Var x, int64_t heads) { return moveAxis(splitAxis(x, 2, {heads, -1}), 2, 1); }
inline Var joinHeads(Var x) { return mergeAxes(moveAxis(x, 1, 2), 2, 4); }

/// Returns the scaled scores Q K^T as [batch, heads, queries, keys]. With grouped-query attention they are
/// [batch, key heads, group, queries, keys], since a Reshape between the two MatMuls would keep backends from fusing
/// them. A scale of 0 means 1 / sqrt(depth).
Var attentionScores(Var queries, Var keys, double scale);
/// Takes a mask or bias that broadcasts against [batch, heads, queries, keys], and reshapes it to broadcast against
/// `scores`, whose heads may be grouped.
Var broadcastToScores(Var x, Var scores);
/// Merges the key-head and group axes of grouped scores, or of a tensor shaped like them, into [batch, heads, ...].
inline Var ungrouped(Var x) { return x.rank() == 5 ? mergeAxes(x, 1, 3) : x; }
/// Returns each key's index, shaped to broadcast against scores.
inline Var keyPositions(Var keys) { return iota(keys.size(2)); }
/// Multiplies the attention weights by the values, and returns [batch, heads, queries, depth].
Var attend(Var weights, Var values);
/// Limits the scores smoothly to (-cap, cap). A cap of 0 leaves them unchanged.
inline Var softCap(Var scores, double cap) { return cap > 0 ? tanh(scores / cap) * cap : scores; }

/// Applies rotary position embedding (RoPE) to the first pairs of each head. The cosines and sines are
/// [batch, positions, pairs]. A pair is two neighbouring elements if `interleaved`, else one element from each half.
Var rotate(Var x, Var cosines, Var sines, bool interleaved);

}  // namespace minnow::impl::converter
