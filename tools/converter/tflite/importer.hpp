#pragma once

#include "converter/options.hpp"
#include "core/graph/graph.hpp"

namespace minnow::impl::tflite {

/// The inputs and outputs keep their names, shapes and types. Those that are quantized have the metadata "NAME.scale"
/// and "NAME.zero_point".
Graph importModel(std::string_view file, const converter::Options& options);

}  // namespace minnow::impl::tflite
