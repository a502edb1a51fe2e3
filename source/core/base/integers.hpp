// Integer arithmetic for sizes: ceiling division, rounding up to a multiple, and splitting a range evenly among threads
// or tiles.

#pragma once

#include <cstdint>

namespace minnow::impl {

/// Returns a / b, rounded up. Requires a >= 0 and b > 0.
constexpr int64_t divideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t roundUp(int64_t a, int64_t multiple) { return divideUp(a, multiple) * multiple; }

/// Splits [0, total) into `parts` nearly equal parts, and returns where part i starts.
constexpr int64_t partStart(int64_t total, int64_t parts, int64_t i) { return total * i / parts; }

}  // namespace minnow::impl
