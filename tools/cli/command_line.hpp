// The two ways from argv to typed options: the `minnow` program with its subcommands, and a program with one list of
// options, such as a benchmark. This header is kept light, so that a main() compiles quickly.
#pragma once

#include <vector>

namespace minnow::impl::cli {

struct Option;

/// Runs the `minnow` program, and returns its exit status.
int runCommandLine(int argc, char** argv);

/// Parses a program's arguments into the options' targets. Returns false if it printed the help or the version instead.
/// The help shows `name` and `description`, and ends with `example`, which holds only the arguments.
bool parseOptions(int argc, char** argv, const std::vector<Option>& options, const char* name, const char* description,
                  const char* example);

}  // namespace minnow::impl::cli
