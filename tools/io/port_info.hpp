// Infers what the tools need to know about a model's input or output beyond its type and shape: its quantization
// parameters, and whether an image lies in it as NCHW or NHWC.

#pragma once

#include <optional>

#include "core/graph/graph.hpp"
#include "core/tensor/quant_params.hpp"

namespace minnow::impl::io {

/// These are the scale and zero point of an input or output. Each list has one value, or one for each channel.
using QuantParams = QuantParamsOf<std::vector<double>>;

/// Returns a port's parameters from the model's metadata, where a TFLite model has them, or else from the Dequantize
/// that reads the port. Returns nothing for floats, or if there are no usable parameters.
std::optional<QuantParams> quantParamsOf(const Graph& graph, const Port& port);

/// Returns an output's elements, dequantized if the output is quantized per tensor.
std::vector<double> realsOf(const Graph& graph, const Port& output, const Tensor& tensor);

/// Returns the sizes of a port, with -1 for a dynamic one.
Sizes sizesOf(const Graph& graph, const Port& port);

struct ImageLayout {
    Sizes shape;  ///< Only the height and the width may be -1.
    Axes axes;    ///< These are the axes of the height, the width and the channels.
};

/// Returns how one RGB or grey image lies in an input of this `shape`, in which -1 is a dynamic size.
ImageLayout imageLayoutOf(const Graph& graph, const Port& input, Sizes shape);

}  // namespace minnow::impl::io
