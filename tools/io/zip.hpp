// Reads zip archives: NumPy's .npz files, and the metadata that follows a TFLite model in its file. desktop/zip.cpp
// implements it with libzip.

#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace minnow::impl::io {

/// Returns the names of the archive's members, in its order.
std::vector<std::string> listZip(const std::filesystem::path& path);

/// Returns one member, decompressed. Fails if that has more than `maxBytes` bytes.
std::string readZip(const std::filesystem::path& path, const std::string& name, size_t maxBytes);

}  // namespace minnow::impl::io
