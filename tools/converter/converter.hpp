#pragma once

#include <filesystem>

#include "converter/options.hpp"
#include "core/graph/graph.hpp"

namespace minnow::impl::converter {

/// By its first bytes, or else by its name.
Format formatOf(const std::filesystem::path& path);

/// Whether the file's name says that importModel() reads it.
bool isModel(const std::filesystem::path& path);

/// The graph that a .minnow file of the model holds. One error lists every node that cannot be converted.
Graph importModel(const std::filesystem::path& path, const Options& options = {});

}  // namespace minnow::impl::converter
