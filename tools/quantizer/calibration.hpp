#pragma once

#include "quantizer/layers.hpp"
#include "quantizer/runner.hpp"

namespace minnow::impl::quantizer {

/// Runs the float model on all samples, and returns the steps of the layers' sites. It sets the change of each bias
/// that takes out the mean error of its layer, and warns of steps that are too coarse for many channels.
std::map<ValueId, Steps> calibrate(const Graph& graph, std::vector<Layer>& layers, Samples& samples,
                                   const Runner& runner, const Options& options);

}  // namespace minnow::impl::quantizer
