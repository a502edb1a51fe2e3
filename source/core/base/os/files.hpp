// Atomic file writes, for models and caches: a file is either replaced whole or left as it was. A tool may check a path
// with expectWritable() before it starts on long work.

#pragma once

#include <span>
#include <string>

namespace minnow::impl {

/// Returns the path at the end of a chain of symbolic links. No file need be there yet.
std::string followLinks(const std::string& path);
/// Throws for a folder, a path whose folder is missing, or a read-only file. The file's mode counts even for root.
void expectWritable(const std::string& path);

/// Writes the pieces to a temporary file and renames that over `path`, so that a failure, a kill or a power cut leaves
/// the old file intact. Returns the size of the file.
size_t writeFile(const std::string& path, std::span<const std::string_view> pieces);
inline size_t writeFile(const std::string& path, std::string_view bytes) { return writeFile(path, {&bytes, 1}); }

}  // namespace minnow::impl
