#pragma once

#include "backend/vulkan/context.hpp"

namespace minnow::impl::vulkan {

/// The optional features that a device has and kernels can use, as vkCreateDevice takes them.
class Features {
public:
    /// Adds what it finds to `info`.
    Features(const Instance& instance, VkPhysicalDevice device, gpu::DeviceInfo& info);

    const void* chain() const { return chain_; }
    const std::vector<const char*>& extensions() const { return enabled_; }

private:
    bool offers(std::string_view extension) const;
    template <class Structure>
    Structure features(VkStructureType type) const;
    template <class Structure>
    Structure properties(VkStructureType type) const;
    template <class Structure>
    void request(const Structure& structure);
    std::optional<gpu::CooperativeMatrix> requestMatrices();

    const Instance& instance_;
    VkPhysicalDevice device_;
    std::vector<VkExtensionProperties> offered_;
    std::vector<const char*> enabled_;
    std::vector<std::shared_ptr<void>> structures_;
    void* chain_ = nullptr;
};

}  // namespace minnow::impl::vulkan
