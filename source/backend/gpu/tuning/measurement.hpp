// The measuring step of autotuning. It times candidate kernels or routes on the device, and checks the fastest against
// the plain one, so that a variant that a driver miscompiles is not chosen.

#pragma once

#include "backend/gpu/kernel.hpp"

namespace minnow::impl::gpu {

/// The environment in which candidates run: their segment's own memory, at the hinted sizes.
struct TuningContext {
    const Schedule& schedule;
    const Allocations& allocations;
    const Bindings& sizes;
    bool isLowPrecision;
};

/// Compares several ways of computing one output. The constructor fills the inputs with pseudo-random values.
class Measurement {
public:
    using Candidate = std::vector<Launch>;

    Measurement(Device& device, const TuningContext& context, const std::vector<const TensorView*>& inputs,
                const TensorView& output);

    /// Returns the index of the fastest candidate whose output matches that of `plain`, or nothing if none does.
    std::optional<size_t> winner(const std::vector<Candidate>& candidates, const Candidate& plain, Usage& usage);

private:
    Sizes ranked(const std::vector<Candidate>& candidates);
    bool agrees(const Candidate& candidate, const Candidate& plain);
    Tensor seeded(StorageId storage) const;
    bool isClose(const Tensor& actual, const Tensor& expected) const;

    Device& device_;
    const TuningContext& context_;
    const TensorView& output_;
};

}  // namespace minnow::impl::gpu
