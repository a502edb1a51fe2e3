// Detects a file's format without importing it. The converter uses this to choose an importer, and the commands use it
// to avoid overwriting a source model or its weights.

#pragma once

#include <filesystem>

#include "converter/options.hpp"

namespace minnow::impl::converter {

/// Returns the format according to the file's first bytes, or else according to its name.
Format formatOf(const std::filesystem::path& path);

/// Returns whether the file's name is that of a model which Minnow reads.
bool isModel(const std::filesystem::path& path);

/// Returns whether the bytes have the structure of an ONNX, TFLite or MNN model.
bool isSourceModel(std::string_view file);

/// Returns whether the file has the usual name of a model's external weights, or an ONNX model beside it refers to it.
bool holdsExternalWeights(const std::filesystem::path& path);

}  // namespace minnow::impl::converter
