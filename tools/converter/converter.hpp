#pragma once

#include <filesystem>
#include <string>
#include "converter/options.hpp"

namespace minnow::impl::converter {

/// Whether the file's name says that it is a model in a format that convert() reads.
bool isSourceModel(const std::filesystem::path& path);

/// The bytes of the .minnow file for a model. One error lists every node that cannot be converted.
std::string convert(const std::filesystem::path& path, const Options& options = {});

}  // namespace minnow::impl::converter
