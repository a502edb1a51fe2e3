#pragma once

#include "backend/gpu/driver.hpp"
#include "backend/gpu/gpu_backend.hpp"

namespace minnow::impl::vulkan {

std::vector<gpu::DeviceInfo> listDevices();

/// `index` is into listDevices(), or negative for the best.
std::shared_ptr<gpu::Shared> openDevice(int index, const std::shared_ptr<gpu::Cache>& cache);
/// The best device. `alwaysStages` treats it as if the host could not reach its memory.
std::shared_ptr<gpu::Shared> openForTests(const std::shared_ptr<gpu::Cache>& cache, bool alwaysStages,
                                          gpu::Interposer interpose);

}  // namespace minnow::impl::vulkan
