#pragma once

#include <map>

#include "core/graph/graph.hpp"
#include "quantizer/ranges.hpp"

namespace minnow::impl::quantizer {

/// A Conv or MatMul with constant weights, or a Gather from a constant table.
struct Layer {
    const Graph* graph;  ///< The model's own, or one inside it.
    NodeId id;
    Constant packed;
    /// The value whose rounding to bytes makes it an integer kernel: its input, or what that is a view or a max pool
    /// of.
    std::optional<ValueId> site{};
    /// Before and after a costly activation function, which is then a table. Each has the lowest value that matters.
    std::map<ValueId, float> tableSites{};
    std::vector<double> biasChange{};  ///< For each output channel, if it has any.

    const Node& node() const { return graph->nodes[id]; }
    const Tensor& weights() const;
    /// Of the input of a Conv or MatMul, and of its result.
    int64_t channelAxis() const;
};

/// The layers that are worth quantizing, with their weights packed.
std::vector<Layer> findLayers(const Graph& graph, const Options& options);

/// The model with these layers quantized. `steps` has those of their sites.
Graph withQuantized(const Graph& graph, const std::vector<const Layer*>& layers, const std::map<ValueId, Steps>& steps,
                    Mode mode);

}  // namespace minnow::impl::quantizer
