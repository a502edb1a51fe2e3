// The entry point of the importer for TFLite (LiteRT) files. It chooses the signature, checks the limits, declares the
// inputs and outputs, and has a Scope lower the operators.

#pragma once

#include "converter/options.hpp"
#include "core/graph/graph.hpp"

namespace minnow::impl::tflite {

/// Imports the model in `file`. The inputs and outputs keep their names, shapes and types. Quantized ones get the
/// metadata "NAME.scale" and "NAME.zero_point".
Graph importModel(std::string_view file, const converter::Options& options);

}  // namespace minnow::impl::tflite
