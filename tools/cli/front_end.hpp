#pragma once

#include <filesystem>
#include <functional>
#include <set>

#include "cli/console.hpp"
#include "converter/options.hpp"
#include "core/base/error.hpp"
#include "core/graph/graph.hpp"
#include "minnow/Interpreter.hpp"

// What `minnow` and `benchmark.out` share.

namespace minnow::impl::cli {

using SessionPointer = Interpreter::SessionPointer;

/// Opens a .minnow file, or converts a source model in memory.
std::unique_ptr<Interpreter> openModel(const std::filesystem::path& path, const converter::Options& options);
inline std::unique_ptr<Interpreter> openModel(const std::filesystem::path& path, const ModelLimits& limits) {
    return openModel(path, converter::Options{.warn = warn, .limits = limits});
}

/// Returns the graph in which these inputs, and all that have no default, can be given. The model's state comes last.
std::shared_ptr<const Graph> graphWith(const Interpreter& net, std::set<std::string> optionalInputs);

/// As the one for internal tensors does.
void fillSeeded(minnow::Tensor& tensor, uint32_t seed);

minnow::Limits toPublic(const ModelLimits& limits);
minnow::Tensor toPublic(const Tensor& tensor);
Tensor toInternal(const minnow::Tensor& tensor);

/// Such as "vulkan (NVIDIA H100)".
std::string deviceOf(const minnow::Session& session);

/// Where the time of creating a GPU session went, and what its cache held.
std::string startUpOf(const minnow::Session& session);

double millisecondsOf(const std::function<void()>& work);

}  // namespace minnow::impl::cli
