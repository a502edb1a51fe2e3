#pragma once

#include "backend/vulkan/memory.hpp"

namespace minnow::impl::vulkan {

/// Command buffers that hold the uploads, the launches and the downloads.
std::unique_ptr<gpu::Commands> record(Context& context, Allocator& allocator, const gpu::Recording& recording);

/// See gpu::Device::time().
std::vector<double> timeLaunches(Context& context, Allocator& allocator, const std::vector<gpu::Launch>& launches);

}  // namespace minnow::impl::vulkan
