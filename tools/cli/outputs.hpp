#pragma once

#include <filesystem>

// Which of the user's files a command may replace. Each command asks before it starts on its work.

namespace minnow::impl::cli {

/// Refuses an output that cannot be written, or that is `model` itself, any source model or a source model's weights.
void expectReplaceable(const std::filesystem::path& output, const std::filesystem::path& model);

}  // namespace minnow::impl::cli
