#pragma once

#include "backend/gpu/kernel.hpp"

namespace minnow::impl::gpu {

/// Chooses each kernel's variant by timing the most promising ones on the device. It remembers what won, so layers
/// and sessions with the same kernel at the same sizes are timed once.
class Tuner {
public:
    explicit Tuner(Device& device) : device_(device) {}

    /// Compiles up to `breadth` variants of each kernel, in parallel, and leaves the fastest chosen. One that fails to
    /// compile yields to the next. Returns the number of variants that it timed.
    int64_t tune(std::span<Kernel> kernels, size_t breadth, const Homes& homes, const Bindings& sizes);

private:
    struct Candidate {
        const Kernel* kernel;
        size_t variant;
        const Pipeline* pipeline = nullptr;
    };

    void compileAll(std::span<Candidate> candidates);
    size_t fastest(std::span<const Candidate> candidates, const Homes& homes, const Bindings& sizes);
    size_t firstThatCompiles(const Kernel& kernel);

    Device& device_;
    Store<std::string, size_t> winners_;
};

/// Drops the variants that pass a limit, and puts the others in the order in which they are worth timing.
void rankVariants(std::vector<Variant>& variants, const Limits& limits);

}  // namespace minnow::impl::gpu
