#pragma once

#include <filesystem>
#include <string>

namespace minnow::impl::converter {

/// Whether the file's name says that it is a model in a format that convert() reads.
bool isSourceModel(const std::filesystem::path& path);

/// The bytes of the .minnow file for a model. One error lists every node that cannot be converted.
std::string convert(const std::filesystem::path& path);

}  // namespace minnow::impl::converter
