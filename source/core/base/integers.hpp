#pragma once

#include <cstdint>

namespace minnow::impl {

/// For a >= 0 and b > 0.
constexpr int64_t divideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t roundUp(int64_t a, int64_t multiple) { return divideUp(a, multiple) * multiple; }

/// Where the i-th of `parts` nearly equal parts of [0, total) starts.
constexpr int64_t partStart(int64_t total, int64_t parts, int64_t i) { return total * i / parts; }

}  // namespace minnow::impl
