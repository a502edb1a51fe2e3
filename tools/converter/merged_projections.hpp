// Makes one GEMM compute Q, K and V. It reads the input once, has more columns to share among threads, and saves a GPU
// two launches.

#pragma once

#include "core/graph/graph.hpp"

namespace minnow::impl::converter {

/// Merges MatMuls that have the same input and constant weights, with their biases, into one MatMul and Slices. Weights
/// keep their stored form. A MatMul stays if it would lose an epilogue, or if its weights would be stored twice.
Graph withProjectionsMerged(Graph graph);

}  // namespace minnow::impl::converter
