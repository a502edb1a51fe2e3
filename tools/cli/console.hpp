#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string_view>

namespace minnow::impl::cli {

/// A mistake in the command line that its parser cannot see.
struct UsageError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Writes a line to stdout, and fails if it cannot.
void printLine(std::string_view line);
void warn(std::string_view message);

/// Runs a program's body, and turns what it throws into a line on stderr and an exit status.
int reportFailures(const std::function<int()>& body);

/// On stderr. On a terminal the next bar takes its place, and the last is wiped.
void drawBar(std::string_view what, int64_t done, int64_t total);
void wipeBar();

}  // namespace minnow::impl::cli
