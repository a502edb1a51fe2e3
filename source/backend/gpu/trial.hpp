#pragma once

#include "backend/gpu/kernel.hpp"

namespace minnow::impl::gpu {

/// Where kernels are tried: in their segment's own memory, at the hinted sizes.
struct Bench {
    const Schedule& schedule;
    const Homes& homes;
    const Bindings& sizes;
    bool isLowPrecision;
};

/// Runs several ways of computing one output, on seeded inputs.
class Trial {
public:
    using Entrant = std::vector<Launch>;

    Trial(Device& device, const Bench& bench, const std::vector<const Placed*>& inputs, const Placed& output);

    /// The fastest that gives what `plain` does, if any does.
    std::optional<size_t> winner(const std::vector<Entrant>& entrants, const Entrant& plain, Usage& usage);

private:
    Sizes ranked(const std::vector<Entrant>& entrants);
    bool agrees(const Entrant& entrant, const Entrant& plain);
    Tensor seeded(StorageId storage) const;
    bool isClose(const Tensor& actual, const Tensor& expected) const;

    Device& device_;
    const Bench& bench_;
    const Placed& output_;
};

}  // namespace minnow::impl::gpu
