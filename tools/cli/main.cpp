#include "cli/commands.hpp"

int main(int argc, char** argv) { return minnow::impl::cli::runCommandLine(argc, argv); }
