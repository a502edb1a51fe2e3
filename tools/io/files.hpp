#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/base/os/mapping.hpp"

namespace minnow::impl::io {

/// `extension` is in lower case, with its dot. The path's may be in any.
bool hasExtension(const std::filesystem::path& path, std::string_view extension);

std::string readFile(const std::filesystem::path& path);

/// Without their line ends, or a byte-order mark.
std::vector<std::string> readLines(const std::filesystem::path& path);

}  // namespace minnow::impl::io
