// The two GEMMs of Attention's decomposition. Importers use them where a source op returns its scores, or has a softmax
// of its own.

#pragma once

#include "core/graph/algebra.hpp"

namespace minnow::impl::composite {

/// Returns what the op takes the softmax of, as [batch, heads, queries, keys].
Var attentionScores(const Attention& op, const Vars& inputs);
/// Returns the weighted sums of the values, as [batch, queries, heads, value depth].
Var weighValues(Var weights, Var values);

}  // namespace minnow::impl::composite
