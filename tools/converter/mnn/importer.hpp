// The entry point of the importer for MNN's .mnn files. It declares the inputs, decides which of them take any batch
// size, and has a Scope lower the ops.

#pragma once

#include <filesystem>

#include "converter/options.hpp"
#include "core/graph/graph.hpp"

namespace minnow::impl::mnn {

/// Imports the model in `file`. External weights are read from `path` + ".weight". The bizCode becomes metadata.
Graph importModel(std::string_view file, const std::filesystem::path& path, const converter::Options& options);

}  // namespace minnow::impl::mnn
