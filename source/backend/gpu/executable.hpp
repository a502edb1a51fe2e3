// The GPU's Executable, which is one segment of a session. It chooses routes and compiles kernels when it is created,
// records the uploads, launches and downloads at each resize, and replays them at each run.

#pragma once

#include "backend/gpu/compiled_segment.hpp"

namespace minnow::impl::gpu {

/// Generates, compiles and tunes a segment's kernels. `setup` must outlive the result.
std::unique_ptr<Executable> compileSegment(Setup& setup, Schedule schedule, const Bindings& hints);

}  // namespace minnow::impl::gpu
