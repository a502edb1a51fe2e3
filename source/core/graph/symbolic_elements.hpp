#pragma once

#include "core/ops/shape_rules.hpp"

namespace minnow::impl {

inline Dim unknownElement() { return Dim::element("?"); }

/// Runs a node with a small result on expressions, so that Shape, Gather, Mul, Concat, Reshape gives [batch * 2, 64]
/// and not two unknown sizes. Gives unknownElement() for an element that it cannot tell, or nothing at all.
std::vector<Dim> symbolicElements(const Op& op, Operands inputs, const TensorType& result);

}  // namespace minnow::impl
