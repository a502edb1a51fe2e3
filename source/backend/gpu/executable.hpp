#pragma once

#include "backend/gpu/compiled_segment.hpp"

namespace minnow::impl::gpu {

/// Generates, compiles and tunes a segment's kernels. `setup` outlives the result.
std::unique_ptr<Executable> compileSegment(Setup& setup, Schedule schedule, const Bindings& hints);

}  // namespace minnow::impl::gpu
