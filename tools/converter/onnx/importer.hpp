#pragma once

#include <filesystem>

#include "converter/options.hpp"
#include "core/base/os/mapping.hpp"
#include "core/graph/graph.hpp"

namespace minnow::impl::onnx {

/// Any external data lies beside `path`.
Graph importModel(const Bytes& file, const std::filesystem::path& path, const converter::Options& options);

}  // namespace minnow::impl::onnx
