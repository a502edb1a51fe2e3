#pragma once

#include "core/graph/graph.hpp"

namespace minnow::impl {

/// By value: whether low precision may keep it in 16 bits. That is so for activations, and not for what is known to
/// need range or digits: sums, masks and tables, and whatever leads pointwise to a square, a power or an index. So a
/// norm or a softmax stays wide however it is spelled.
std::vector<bool> narrowableValues(const Graph& graph);

}  // namespace minnow::impl
