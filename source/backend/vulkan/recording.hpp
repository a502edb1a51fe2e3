// Turns a gpu::Recording into Vulkan command buffers: descriptor sets, staging copies, dispatches and the pipeline
// barriers between them. A segment is recorded at each resize, and replayed at each run.

#pragma once

#include "backend/vulkan/memory.hpp"

namespace minnow::impl::vulkan {

/// Records the uploads, the launches and the downloads into command buffers that can be run repeatedly.
std::unique_ptr<gpu::Commands> record(Context& context, Allocator& allocator, const gpu::Recording& recording);

/// Implements gpu::Device::time() with timestamp queries.
std::vector<double> timeLaunches(Context& context, Allocator& allocator, const std::vector<gpu::Launch>& launches);

}  // namespace minnow::impl::vulkan
