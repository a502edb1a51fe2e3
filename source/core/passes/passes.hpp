// The graph optimization passes, one file each. None depends on a device, so the converter runs them once, and the
// loader only after it has turned default inputs into constants. Kernel fusion comes later, in core/schedule.

#pragma once

#include "core/graph/graph.hpp"

namespace minnow::impl {

/// Rewrites Conv(x, w) * s as Conv(x, w * s), also through a bias. This folds a batch norm into the Conv before it.
void foldScalesIntoConv(Graph& graph);

/// Folds a Pad with zeros into the padding of the Conv that reads it.
void foldPadsIntoConv(Graph& graph);

/// Rewrites x * sigmoid(x) as silu(x), and x * hardsigmoid(x) as hardswish(x).
void fuseGatedActivations(Graph& graph);

/// Rewrites x * 0.5 * (1 + erf(x / sqrt 2)) as gelu(x).
void fuseGelu(Graph& graph);

/// Makes each Quantize and Dequantize (QDQ) pair adjacent and unsigned, and moves it up to the node that computes its
/// input. The pair then fuses into that kernel, and no view, Concat or max pool has a pair of its own.
void tidyQuantization(Graph& graph);

/// Raises what exporters write in parts to the fast ops. A session does this, after it has chosen its outputs, so the
/// file keeps every tensor that an app may ask for, and older files gain too.
void raiseFastOps(Graph& graph);

/// Drops the nodes that no output needs.
void removeDeadNodes(Graph& graph);

/// Returns the graph after all the passes.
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
