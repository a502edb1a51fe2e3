#pragma once

#include <filesystem>

#include "core/graph/graph.hpp"

// NumPy's files as a model's inputs, for the commands and the quantizer's samples.

namespace minnow::impl::io {

/// Returns whether the file's first bytes are those of an .npz archive.
bool isNpz(const std::filesystem::path& path);

/// Returns the model's inputs for which an .npz archive has an array: under the input's name, or as the same positional
/// argument of numpy.savez().
std::vector<const Port*> inputsIn(const std::filesystem::path& npz, const Graph& graph);

/// Returns the array of a .npy file, or that of an .npz archive which is the input's or the only one. It gets the
/// input's type if its values fit that, and a batch axis of 1 if it lacks only that.
Tensor readArray(const std::filesystem::path& path, const Graph& graph, const Port& input);

}  // namespace minnow::impl::io
