// Finds the layers of a graph that are worth quantizing, and rewrites the graph with any subset of them quantized.
// Weights become QuantizedWeights, and in static mode activations get a Quantize and a Dequantize (QDQ).

#pragma once

#include <map>

#include "core/graph/graph.hpp"
#include "quantizer/ranges.hpp"

namespace minnow::impl::quantizer {

/// A Layer is a Conv, MatMul or Recurrent with constant weights, or a Gather from a constant table.
struct Layer {
    const Graph* graph;  ///< This is the model's main graph, or one of its subgraphs.
    NodeId id;
    Constant quantized;
    /// Quantizing this value to 8 bits makes the layer an int8 kernel. It is the layer's input, or the value of which
    /// that input is a view or a max pool.
    std::optional<ValueId> quantPoint{};
    /// These are the values before and after a costly activation function, which becomes a lookup table once both are
    /// quantized. Each maps to the lowest input that matters.
    std::map<ValueId, float> lookupTablePoints{};
    std::vector<double> biasCorrection{};  ///< This has a value for each output channel, or is empty.

    const Node& node() const { return graph->nodes[id]; }
    const Tensor& weights() const;
    /// Returns the channel axis of the input of a Conv or MatMul, which is also that of its result.
    int64_t channelAxis() const;
};

/// Returns the layers that are worth quantizing, each with its weights quantized.
std::vector<Layer> findLayers(const Graph& graph, const Options& options);

/// Returns the model with these layers quantized. `params` has the parameters of their quantization points.
Graph withQuantized(const Graph& graph, const std::vector<const Layer*>& layers,
                    const std::map<ValueId, QuantParams>& params, Mode mode);

/// Quantizes weights whose first axis counts the outputs, or whose last does if they are a MatMul's. Either way the
/// result is stored output by output, so an embedding table and its tied, transposed matrix get the same bytes, which a
/// file holds once.
///
/// With 8 bits, each output has a scale. With 4 bits, each block of about 32 inputs has a scale and a zero point, but a
/// convolution whose channels do not divide into blocks gets 8 bits. A nonzero `wantedBlock` is the block size wherever
/// it divides the inputs, and makes 8 bits blockwise too. Returns null if a weight is not finite, or is too large for
/// fp16.
Constant quantizeWeights(const Tensor& weights, bool isMatMul, int bits, int64_t wantedBlock = 0);

}  // namespace minnow::impl::quantizer
