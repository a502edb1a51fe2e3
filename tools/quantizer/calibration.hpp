// Calibration for post-training quantization. It runs the float model on the user's samples, to choose each
// activation's int8 scale and zero point, and to compute the bias corrections.

#pragma once

#include "quantizer/layers.hpp"
#include "quantizer/runner.hpp"

namespace minnow::impl::quantizer {

/// Runs the float model on all samples, and returns the parameters of each of the layers' quantization points. It also
/// sets each layer's bias correction, which cancels its mean error, and warns of a scale that is too coarse for many
/// channels.
std::map<ValueId, QuantParams> calibrate(const Graph& graph, std::vector<Layer>& layers, Samples& samples,
                                         const Runner& runner, const Options& options);

}  // namespace minnow::impl::quantizer
