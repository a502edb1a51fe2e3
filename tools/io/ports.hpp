#pragma once

#include <optional>

#include "core/graph/graph.hpp"

// What a model shows of an input or output beyond its type and shape: how its integers stand for real numbers, and
// which of its axes are an image's.

namespace minnow::impl::io {

/// An integer q stands for (q - zeroPoint) * scale. Each list has one value, or one for each channel.
struct QuantParams {
    std::vector<double> scale;
    std::vector<double> zeroPoint;
};

/// Returns those in the model's metadata, where a TFLite model has them, or else those of the Dequantize that reads it.
std::optional<QuantParams> quantParamsOf(const Graph& graph, const Port& port);

/// Returns the real numbers that an output's elements stand for.
std::vector<double> realsOf(const Graph& graph, const Port& output, const Tensor& tensor);

/// Returns the sizes of a port, with -1 for a dynamic one.
Sizes sizesOf(const Graph& graph, const Port& port);

struct ImageLayout {
    Sizes shape;  ///< Only the height and the width may be -1.
    Axes axes;    ///< The axes of the height, the width and the channels.
};

/// Returns how one RGB or grey image lies in an input of this `shape`, in which -1 is a dynamic size.
ImageLayout imageLayoutOf(const Graph& graph, const Port& input, Sizes shape);

}  // namespace minnow::impl::io
