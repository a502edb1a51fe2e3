#pragma once

#include <string>

namespace minnow::impl::vulkan {

/// A build has either spirv.cpp or no_spirv.cpp.
bool hasCompiler();
/// Whether it knows VK_KHR_cooperative_matrix.
bool compilesMatrices();

/// Compiles a GLSL compute shader for Vulkan 1.0. The one place that knows glslang.
std::string compileToSpirv(const std::string& glsl, bool usesSubgroups);

}  // namespace minnow::impl::vulkan
