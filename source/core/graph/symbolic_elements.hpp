#pragma once

#include "core/ops/shape_rules.hpp"

namespace minnow::impl {

/// Runs a node of shape arithmetic on expressions, so that Shape, Gather, Mul, Concat, Reshape gives [batch * 2, 64]
/// and not two unknown sizes. Gives nothing where it cannot.
std::optional<std::vector<Dim>> symbolicElements(const Op& op, Operands inputs, const TensorType& result);

}  // namespace minnow::impl
