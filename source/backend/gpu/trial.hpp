#pragma once

#include "backend/gpu/kernel.hpp"

namespace minnow::impl::gpu {

/// Runs variants of one kernel on seeded inputs, in the segment's own memory.
class Trial {
public:
    struct Entrant {
        size_t variant;
        const Pipeline* pipeline;
    };

    Trial(Device& device, const Schedule& schedule, const Homes& homes, const Bindings& sizes, const Kernel& kernel);

    /// The fastest first.
    std::vector<Entrant> ranked(const std::vector<Entrant>& entrants);
    /// Whether it gives what the plain variant does, several times over: some drivers are wrong only now and then.
    bool agrees(const Entrant& entrant, const Entrant& plain);

private:
    Launch launchOf(const Entrant& entrant) const {
        return kernel_.launch(*entrant.pipeline, entrant.variant, homes_, sizes_);
    }
    Tensor seeded(StorageId storage) const;

    bool isClose(const Tensor& actual, const Tensor& expected) const;

    Device& device_;
    const Homes& homes_;
    const Bindings& sizes_;
    const Kernel& kernel_;
};

}  // namespace minnow::impl::gpu
