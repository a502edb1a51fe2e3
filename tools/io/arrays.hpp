// Reads a model's inputs from NumPy's .npy and .npz files, and adapts their type and batch axis to the model. The
// commands and the quantizer's calibration use it.

#pragma once

#include <filesystem>

#include "core/graph/graph.hpp"

namespace minnow::impl::io {

/// Returns whether the file's first bytes are those of an .npz archive.
bool isNpz(const std::filesystem::path& path);

/// Returns the model's inputs for which an .npz archive has an array, either under the input's name or at the same
/// position among the arguments of numpy.savez().
std::vector<const Port*> inputsIn(const std::filesystem::path& npz, const Graph& graph);

/// Reads an input from a .npy file or an .npz archive. Of an archive it takes the input's array, or the only one. The
/// array is cast to the input's type if its values fit, and gets a batch axis of 1 if it lacks only that.
Tensor readArray(const std::filesystem::path& path, const Graph& graph, const Port& input);

}  // namespace minnow::impl::io
