#pragma once

#include <string>

namespace minnow::impl::vulkan {

/// Compiles a GLSL compute shader for Vulkan 1.0. The one place that knows glslang.
std::string compileToSpirv(const std::string& glsl, bool usesSubgroups);

}  // namespace minnow::impl::vulkan
