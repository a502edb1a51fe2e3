#pragma once

#include "backend/gpu/kernel.hpp"

namespace minnow::impl::gpu {

/// Where kernels are tried: in their segment's own memory, at the hinted sizes.
struct TuningContext {
    const Schedule& schedule;
    const Allocations& allocations;
    const Bindings& sizes;
    bool isLowPrecision;
};

/// Runs several ways of computing one output, on seeded inputs.
class Measurement {
public:
    using Candidate = std::vector<Launch>;

    Measurement(Device& device, const TuningContext& context, const std::vector<const TensorView*>& inputs,
                const TensorView& output);

    /// The fastest that gives what `plain` does, if any does.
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
