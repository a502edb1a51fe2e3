#pragma once

#include <filesystem>

#include "converter/options.hpp"
#include "core/format/bytes.hpp"
#include "core/graph/graph.hpp"

namespace minnow::impl::onnx {

/// `folder` is the model's, and holds any external data.
Graph importModel(const Bytes& file, const std::filesystem::path& folder, const converter::Options& options);

}  // namespace minnow::impl::onnx
