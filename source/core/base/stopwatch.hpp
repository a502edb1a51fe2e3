// A monotonic wall-clock timer, for profiles, autotuning budgets and backend selection.

#pragma once

#include <chrono>

namespace minnow::impl {

class Stopwatch {
public:
    /// Returns the time since the stopwatch was made.
    double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

private:
    using Clock = std::chrono::steady_clock;
    Clock::time_point start_ = Clock::now();
};

}  // namespace minnow::impl
