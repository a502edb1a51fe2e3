// The entry point of the ONNX importer. It parses the file (proto.hpp), sorts the nodes (node_order.cpp), and has a
// Scope lower each node onto Minnow's primitives with the functions in ops/.

#pragma once

#include <filesystem>

#include "converter/options.hpp"
#include "core/base/os/mapping.hpp"
#include "core/graph/graph.hpp"

namespace minnow::impl::onnx {

/// Converts the ONNX model in `file`. Its external data is looked for beside `path`. The graph's constants may borrow
/// the memory of `file`.
Graph importModel(const Bytes& file, const std::filesystem::path& path, const converter::Options& options);

}  // namespace minnow::impl::onnx
