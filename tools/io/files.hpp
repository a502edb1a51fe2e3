#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace minnow::impl::io {

/// `extension` is in lower case, with its dot. The path's may be in any.
bool hasExtension(const std::filesystem::path& path, std::string_view extension);

std::string readFile(const std::filesystem::path& path);

/// Writes beside the file and then renames, so that a failure leaves what was there.
void writeFile(const std::filesystem::path& path, std::string_view bytes);

/// Without their line ends, or a byte-order mark.
std::vector<std::string> readLines(const std::filesystem::path& path);

}  // namespace minnow::impl::io
