// The mixed-precision analysis. It finds the values that must stay in fp32 at low precision, so that norms, softmaxes
// and masks do not overflow fp16. The scheduler records the answer in each Storage.

#pragma once

#include "core/graph/graph.hpp"

namespace minnow::impl {

/// Says how far low precision may use fp16 for a value.
enum class Fp16Use : uint8_t {
    /// The value stays in fp32, since it needs the range. This holds for sums, tables, and what follows from a square
    /// or from a constant beyond fp16.
    None,
    /// A GEMM may convert the value to fp16 as an operand, but it is stored in fp32: it leads pointwise to a square, a
    /// power, a logarithm or an index.
    AsOperand,
    Stored,  ///< The value may be stored in fp16, as most activations may.
};

/// Returns the Fp16Use of each value, indexed by ValueId.
std::vector<Fp16Use> fp16UseOfValues(const Graph& graph);

}  // namespace minnow::impl
