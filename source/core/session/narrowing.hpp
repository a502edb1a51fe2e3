#pragma once

#include "core/graph/graph.hpp"

namespace minnow::impl {

/// By value: whether low precision may keep it in 16 bits. That is so for activations, and not for what is known to
/// need range or digits: sums and tables, what follows from a square or from a constant beyond 16 bits, and what leads
/// pointwise to a square, a power, a logarithm or an index.
std::vector<bool> narrowableValues(const Graph& graph);

}  // namespace minnow::impl
