// The entry point of the `minnow` program. The Python package's `minnow` script calls the same function.

#include "cli/command_line.hpp"

int main(int argc, char** argv) { return minnow::impl::cli::runCommandLine(argc, argv); }
