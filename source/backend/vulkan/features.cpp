#include "backend/vulkan/features.hpp"

#include <algorithm>

#include "backend/vulkan/spirv.hpp"

namespace minnow::impl::vulkan {

bool Features::offers(std::string_view extension) const {
    return std::ranges::any_of(offered_, [&](const auto& offer) { return extension == offer.extensionName; });
}

bool Features::enables(std::string_view extension) const { return std::ranges::count(enabled_, extension) > 0; }

Features::Features(const Instance& instance, VkPhysicalDevice device, gpu::DeviceInfo& info)
    : instance_(instance), device_(device) {
    info.hasCompiler = hasCompiler();
    offered_ =
        enumerate<VkExtensionProperties>("vkEnumerateDeviceExtensionProperties", [&](uint32_t* count, auto items) {
            return instance.vkEnumerateDeviceExtensionProperties(device, nullptr, count, items);
        });

    if (offers(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) {
        info.computeUnits = properties<VkPhysicalDeviceShaderSMBuiltinsPropertiesNV>(
                                VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV)
                                .shaderSMCount;
    }
    // An integrated GPU would copy no faster than the host does into mapped memory.
    if (offers(VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME) && info.kind != gpu::DeviceInfo::Kind::Integrated) {
        const auto imports = properties<VkPhysicalDeviceExternalMemoryHostPropertiesEXT>(
            VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT);
        if (imports.minImportedHostPointerAlignment <= kPageBytes)
            enabled_.push_back(VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME);
    }
    if (!offers(VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME)) return;
    auto arithmetic = features<VkPhysicalDeviceShaderFloat16Int8Features>(
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES);
    if (!arithmetic.shaderFloat16) return;
    arithmetic.shaderInt8 = VK_FALSE;
    request(arithmetic);
    enabled_.push_back(VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME);
    info.limits.hasHalfArithmetic = true;
    if (compilesMatrices()) info.limits.matrix = requestMatrices();
}

#if defined(VK_KHR_cooperative_matrix)

// Cooperative matrices need full subgroups and the Vulkan memory model, which every Vulkan 1.3 device has.
std::optional<gpu::CooperativeMatrix> Features::requestMatrices() {
    VkPhysicalDeviceProperties general;
    instance_.vkGetPhysicalDeviceProperties(device_, &general);
    if (general.apiVersion < VK_API_VERSION_1_3 || !offers(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME)) return {};
    auto matrices = features<VkPhysicalDeviceCooperativeMatrixFeaturesKHR>(
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR);
    const auto list = reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
        instance_.find("vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
    if (!matrices.cooperativeMatrix || !list) return {};

    auto shapes = enumerate<VkCooperativeMatrixPropertiesKHR>(
        "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR",
        [&](uint32_t* count, auto items) { return list(device_, count, items); },
        {.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
    // The kernel moves eight fp16 values at once, so N and K must be multiples of 8.
    std::erase_if(shapes, [](const auto& shape) {
        return shape.AType != VK_COMPONENT_TYPE_FLOAT16_KHR || shape.BType != VK_COMPONENT_TYPE_FLOAT16_KHR ||
               shape.CType != VK_COMPONENT_TYPE_FLOAT32_KHR || shape.ResultType != VK_COMPONENT_TYPE_FLOAT32_KHR ||
               shape.scope != VK_SCOPE_SUBGROUP_KHR || shape.NSize % 8 != 0 || shape.KSize % 8 != 0;
    });
    if (shapes.empty()) return {};

    matrices.cooperativeMatrixRobustBufferAccess = VK_FALSE;
    request(matrices);
    request(VkPhysicalDeviceVulkanMemoryModelFeatures{
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES,
        .vulkanMemoryModel = VK_TRUE,
        .vulkanMemoryModelDeviceScope = VK_TRUE});
    request(VkPhysicalDeviceSubgroupSizeControlFeatures{
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES, .computeFullSubgroups = VK_TRUE});
    enabled_.push_back(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
    const auto largest = std::ranges::max(shapes, {}, [](const auto& s) { return s.MSize * s.NSize * s.KSize; });
    const auto subgroups =
        properties<VkPhysicalDeviceSubgroupProperties>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES);
    return gpu::CooperativeMatrix{static_cast<int>(largest.MSize), static_cast<int>(largest.NSize),
                                  static_cast<int>(largest.KSize), static_cast<int>(subgroups.subgroupSize)};
}

#else

// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
std::optional<gpu::CooperativeMatrix> Features::requestMatrices() { return {}; }

#endif

}  // namespace minnow::impl::vulkan
