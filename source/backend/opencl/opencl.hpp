#pragma once

#include "backend/gpu/driver.hpp"
#include "backend/gpu/gpu_backend.hpp"

namespace minnow::impl::opencl {

std::vector<gpu::DeviceInfo> listDevices();

/// `index` is into listDevices(), or negative for the best.
std::shared_ptr<gpu::Shared> openDevice(int index, const std::shared_ptr<gpu::Cache>& cache);
/// The best device.
std::shared_ptr<gpu::Shared> openForTests(const std::shared_ptr<gpu::Cache>& cache, gpu::Interposer interpose);

}  // namespace minnow::impl::opencl
