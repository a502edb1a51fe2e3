#pragma once

#include <filesystem>

#include "converter/options.hpp"
#include "core/graph/graph.hpp"

namespace minnow::impl::mnn {

/// External weights are in the file whose name is `path` and ".weight". The bizCode becomes metadata.
Graph importModel(std::string_view file, const std::filesystem::path& path, const converter::Options& options);

}  // namespace minnow::impl::mnn
