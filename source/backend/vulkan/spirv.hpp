#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace minnow::impl::vulkan {

/// Compiles a GLSL compute shader for Vulkan 1.0. The one place that knows glslang.
std::vector<uint32_t> compileToSpirv(const std::string& glsl);

}  // namespace minnow::impl::vulkan
