// Parses and writes NumPy's .npy format. arrays.hpp builds on it to read a model's inputs, and the commands write
// outputs with it.

#pragma once

#include <filesystem>

#include "core/tensor/tensor.hpp"

namespace minnow::impl::io {

/// Returns the array in the bytes of a .npy file, of any header version, byte order and memory order.
Tensor parseNpy(std::string_view file);

/// Writes a .npy file. A type that NumPy lacks is widened: bfloat16 to float32, and 4 bits to 8.
void writeNpy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace minnow::impl::io
