#pragma once

#include <filesystem>

#include "converter/file_kinds.hpp"
#include "core/graph/graph.hpp"

namespace minnow::impl::converter {

/// The graph that a .minnow file of the model holds. One error lists every node that cannot be converted.
Graph importModel(const std::filesystem::path& path, const Options& options = {});

}  // namespace minnow::impl::converter
