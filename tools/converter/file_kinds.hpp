#pragma once

#include <filesystem>

#include "converter/options.hpp"

// Telling what a file is without importing it: for choosing an importer, and for keeping an output off a source model.

namespace minnow::impl::converter {

/// Returns the format by the file's first bytes, or else by its name.
Format formatOf(const std::filesystem::path& path);

/// Returns whether the file's name is that of a model which Minnow reads.
bool isModel(const std::filesystem::path& path);

/// Returns whether the bytes have the structure of an ONNX, TFLite or MNN model.
bool isSourceModel(std::string_view file);

/// Returns whether the file has the usual name of a model's external weights, or an ONNX model beside it refers to it.
bool holdsExternalWeights(const std::filesystem::path& path);

}  // namespace minnow::impl::converter
