#pragma once

#include "backend/gpu/gpu_backend.hpp"

namespace minnow::impl::gpu {

/// What a session's segments on one device have in common.
struct Setup {
    std::shared_ptr<Shared> shared;
    MemoryOptions options;
    Budget budget;
    size_t candidate;
    std::string route;
    std::string algorithm;
    bool overlaps;
    int64_t computeUnits;
    bool isSoftware;
};

/// Stages made into kernels, with the memory that those work in.
class CompiledSegment {
public:
    /// `setup`, `weights` and what the stages' hints refer to outlive it.
    CompiledSegment(Setup& setup, Stages stages, Weights& weights);

    /// Needs no memory, and compiles nothing. May throw Declined.
    Kernel generate(size_t stage);
    /// Places the memory at the hinted sizes, and leaves each kernel tuned and compiled. Returns those sizes, complete.
    Bindings prepare(Usage& usage);
    /// Places the memory for these sizes, and completes them.
    void place(Bindings& sizes, MemoryClaim& claim);

    void trim() { allocations_.release(); }

    const Stages& stages() const { return stages_; }
    const Allocations& allocations() const { return allocations_; }
    /// A stage whose output is always empty has none.
    const std::vector<Kernel>& kernels() const { return kernels_; }
    Launch launchOf(const Kernel& kernel, const Bindings& sizes) const {
        return kernel.launch(*kernel.pipeline, kernel.chosen, allocations_, sizes);
    }
    /// Where a kernel writes 1 + its stage if it meets a fault. Null if none can.
    const Memory* faultWord() const { return faultWord_.get(); }

private:
    Setup& setup_;
    Stages stages_;
    Weights& weights_;
    Allocations allocations_;
    Weights::Demand demand_;
    std::unique_ptr<Memory> faultWord_;
    std::vector<Allocation> generatedFor_;
    std::vector<Kernel> kernels_;
};

}  // namespace minnow::impl::gpu
