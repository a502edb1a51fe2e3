#pragma once

#include <string>

// What a path means to a program that is about to write there. writeFile() follows these rules, and a tool may ask
// before it starts on long work.

namespace minnow::impl {

/// Returns the path at the end of a chain of symbolic links. No file need be there yet.
std::string followLinks(const std::string& path);

/// Refuses a folder, a path whose folder is missing, and a read-only file. The file's mode counts even for root.
void expectWritable(const std::string& path);

}  // namespace minnow::impl
