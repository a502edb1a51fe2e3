// The converter's entry point. It picks the ONNX, TFLite or MNN importer for a file, and runs the graph passes on the
// result. `minnow convert` writes that graph as a .minnow file, and the other commands may run it directly.

#pragma once

#include <filesystem>

#include "converter/file_kinds.hpp"
#include "core/graph/graph.hpp"

namespace minnow::impl::converter {

/// Imports and simplifies a model, and returns the graph that its .minnow file would hold. If nodes cannot be
/// converted, one error lists them all.
Graph importModel(const std::filesystem::path& path, const Options& options = {});

}  // namespace minnow::impl::converter
