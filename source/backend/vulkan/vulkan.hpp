#pragma once

#include "backend/gpu/gpu_backend.hpp"

namespace minnow::impl::vulkan {

std::vector<gpu::DeviceInfo> listDevices();

/// `index` is into listDevices(), or negative for the best.
std::shared_ptr<gpu::Shared> openDevice(int index, const std::shared_ptr<gpu::Cache>& cache);
/// The same, but as if the host could not reach its memory.
std::shared_ptr<gpu::Shared> openWithStaging(int index, const std::shared_ptr<gpu::Cache>& cache);

}  // namespace minnow::impl::vulkan
