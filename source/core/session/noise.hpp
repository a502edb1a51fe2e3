#pragma once

#include <cstdint>
#include <optional>

// Where a session's RandomKey nodes get their bits. A key depends on no order of execution, so sessions with one seed
// agree on every backend.

namespace minnow::impl {

class Noise {
public:
    /// Starts the sequence of runs again. With no seed, only the nodes that have their own repeat it.
    void restart(std::optional<uint64_t> seed);
    void beginRun() { moment_ = ++runs_; }

    /// Tells the run, and the iteration of each loop that is in progress, from all others.
    uint64_t moment() const { return moment_; }
    void setMoment(uint64_t moment) { moment_ = moment; }
    /// Enters an iteration of a loop that began at the moment `outer`.
    void beginIteration(uint64_t outer, int64_t iteration);

    uint64_t key(uint64_t node, bool isSeeded);

private:
    std::optional<uint64_t> seed_;
    std::optional<uint64_t> entropy_;  ///< Drawn when it is first needed.
    uint64_t runs_ = 0;
    uint64_t moment_ = 0;
};

}  // namespace minnow::impl
