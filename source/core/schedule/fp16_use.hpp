#pragma once

#include "core/graph/graph.hpp"

namespace minnow::impl {

/// What low precision may do with a value.
enum class Fp16Use : uint8_t {
    /// Nothing, since it is known to need range: sums and tables, and what follows from a square or from a constant
    /// beyond 16 bits.
    None,
    /// A product may take it in 16 bits, but it is kept in 32: it leads pointwise to a square, a power, a logarithm or
    /// an index.
    AsOperand,
    Stored,  ///< It may be kept in 16 bits, as most activations may.
};

/// By value.
std::vector<Fp16Use> fp16UseOfValues(const Graph& graph);

}  // namespace minnow::impl
