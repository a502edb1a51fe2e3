// The source of a session's random keys, for its RandomKey nodes. A key is a hash of the seed, the node, the run and
// the loop iterations. It depends on no order of execution, so sessions with one seed agree on every backend.

#pragma once

#include <cstdint>
#include <optional>

namespace minnow::impl {

class Noise {
public:
    /// Starts a sequence of runs. With no seed, only the nodes that have a seed of their own repeat their keys.
    explicit Noise(std::optional<uint64_t> seed) : seed_(seed) {}
    void beginRun() { counter_ = ++runs_; }

    /// Returns the counter, which identifies the current run and the iteration of each loop that is in progress.
    uint64_t counter() const { return counter_; }
    void setCounter(uint64_t counter) { counter_ = counter; }
    /// Enters an iteration of a loop that began when the counter was `outer`.
    void beginIteration(uint64_t outer, int64_t iteration);

    uint64_t key(uint64_t node, bool isSeeded);

private:
    std::optional<uint64_t> seed_;
    std::optional<uint64_t> entropy_;  ///< It is drawn from the system when it is first needed.
    uint64_t runs_ = 0;
    uint64_t counter_ = 0;
};

}  // namespace minnow::impl
