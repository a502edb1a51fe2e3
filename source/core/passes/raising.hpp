// The steps of raiseFastOps(), one file each. Each finds what exporters write in parts, and puts a fast op in its
// place.

#pragma once

#include "core/graph/graph.hpp"

namespace minnow::impl {

/// Returns whether a fast op may take over the computing of this value.
inline bool isRaisable(const Value& value) { return value.type == DataType::Float32 && !value.isShapeArithmetic; }

/// Raises exp(x - max) / sum, and its logarithm, to Softmax.
void raiseSoftmax(Graph& graph);

/// Raises LayerNorm and RMSNorm, over any axes, to Norm.
void raiseNorm(Graph& graph);

/// Rewrites a Norm between a Reshape into groups and a Reshape back as one grouped Norm.
void raiseGroupNorm(Graph& graph);

/// Raises the rotation of halves or of neighbouring pairs to Rope.
void raiseRope(Graph& graph);

/// Raises a Softmax between two MatMuls, with its scales, masks and views, to Attention.
void raiseAttention(Graph& graph);

/// Makes each Attention read its KV cache as it is stored: before `repeat_kv`, and before a Cast from float16.
void readKvInPlace(Graph& graph);

/// Drops the nodes whose results only ShapeOf reads, where other values have the same sizes.
void dropShapeOnlyNodes(Graph& graph);

}  // namespace minnow::impl
