// Guards the user's files against a mistyped output path. Each command that writes a file calls this first, so that
// it never replaces a source model or its weights.
#pragma once

#include <filesystem>

namespace minnow::impl::cli {

/// Refuses an output that cannot be written, or that is `model` itself, any source model or a source model's weights.
void expectReplaceable(const std::filesystem::path& output, const std::filesystem::path& model);

}  // namespace minnow::impl::cli
