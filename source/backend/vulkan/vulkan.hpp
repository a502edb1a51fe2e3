#pragma once

#include "backend/gpu/gpu_backend.hpp"

namespace minnow::impl::vulkan {

std::vector<gpu::DeviceInfo> listDevices();

/// `index` is into listDevices(), or negative for the best.
std::shared_ptr<gpu::Shared> openDevice(int index, const std::shared_ptr<gpu::Cache>& cache);

}  // namespace minnow::impl::vulkan
