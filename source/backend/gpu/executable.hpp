#pragma once

#include "backend/gpu/gpu_backend.hpp"

namespace minnow::impl::gpu {

/// What a session's segments on one device have in common.
struct Setup {
    std::shared_ptr<Shared> shared;
    HomeOptions options;
    Budget budget;
    size_t candidate;
};

/// Generates, compiles and tunes a segment's kernels. `setup` outlives the result.
std::unique_ptr<Executable> compileSegment(Setup& setup, Schedule schedule, const Bindings& hints);

}  // namespace minnow::impl::gpu
