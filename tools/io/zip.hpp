#pragma once

#include <filesystem>
#include <string>
#include <vector>

// Zip archives: NumPy's .npz files, and the metadata that follows a TFLite model in its file.

namespace minnow::impl::io {

/// Returns the names of the archive's members, in its order.
std::vector<std::string> listZip(const std::filesystem::path& path);

/// Returns one member, unpacked. It is an error if that has more than `most` bytes.
std::string readZip(const std::filesystem::path& path, const std::string& name, size_t most);

}  // namespace minnow::impl::io
