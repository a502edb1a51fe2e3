// Reads text files, such as lists of labels, and tests a file's extension. The commands, the converter
// and the quantizer share it.

#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace minnow::impl::io {

/// Returns whether the path has this extension, ignoring the path's case. `extension` is in lower case, with its dot.
bool hasExtension(const std::filesystem::path& path, std::string_view extension);

/// Returns the lines of a UTF-8 file, without line ends, a byte-order mark or trailing empty lines.
std::vector<std::string> readLines(const std::filesystem::path& path);

}  // namespace minnow::impl::io
