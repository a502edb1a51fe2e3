// Symbolic evaluation of shape arithmetic. The GraphBuilder uses it to follow the elements of small integer tensors, so
// that a Reshape to a computed shape still has known sizes.

#pragma once

#include "core/ops/shape_rules.hpp"

namespace minnow::impl {

inline Dim unknownElement() { return Dim::element("?"); }

/// Runs a node with a small result on expressions, so that Shape, Gather, Mul, Concat, Reshape gives [batch * 2, 64]
/// and not two unknown sizes. An element that it cannot tell is unknownElement(). The list is empty if it cannot follow
/// the op.
std::vector<Dim> symbolicElements(const Op& op, Operands inputs, const TensorType& result);

}  // namespace minnow::impl
