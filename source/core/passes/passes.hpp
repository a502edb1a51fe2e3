#pragma once

#include "core/graph/graph.hpp"

namespace minnow::impl {

/// Conv(x, w) * s = Conv(x, w * s), and likewise through a bias: a batch norm disappears into the Conv before it.
void foldScalesIntoConv(Graph& graph);

/// A Conv pads with zeros by itself.
void foldPadsIntoConv(Graph& graph);

/// x * sigmoid(x) = silu(x), and x * hardsigmoid(x) = hardswish(x).
void fuseGatedActivations(Graph& graph);

/// x * 0.5 * (1 + erf(x / sqrt 2)) = gelu(x).
void fuseGelu(Graph& graph);

/// Leaves each Quantize and its Dequantize side by side, unsigned, right after what computes their input. They then
/// fuse into that kernel, and no view, Concat or max pool has any of its own.
void tidyQuantization(Graph& graph);

/// Drops the nodes that no output needs.
void removeDeadNodes(Graph& graph);

/// All of the above. None of it depends on a device, so the converter runs it once.
inline Graph simplified(Graph graph) {
    removeDeadNodes(graph);
    foldScalesIntoConv(graph);
    fuseGatedActivations(graph);
    fuseGelu(graph);
    tidyQuantization(graph);
    foldPadsIntoConv(graph);
    return graph;
}

}  // namespace minnow::impl
