#pragma once

#include "backend/vulkan/context.hpp"

namespace minnow::impl::vulkan {

struct Buffer final : gpu::Memory {
    std::shared_ptr<Owned<VkDeviceMemory>> allocation;
    Owned<VkBuffer> handle;
    std::byte* mapped = nullptr;  ///< Set for staging, which is coherent.
};

/// Makes buffers. Small ones share allocations, of which a device may allow as few as 4,096.
class Allocator {
public:
    explicit Allocator(Context& context) : context_(context) {}

    std::unique_ptr<Buffer> createStaging(int64_t bytes);
    /// `contents`, if not empty, fills the start of the buffer.
    std::unique_ptr<Buffer> createOnDevice(int64_t bytes, std::span<const std::byte> contents);

private:
    std::unique_ptr<Buffer> createUnbound(int64_t bytes, VkMemoryRequirements& needs);
    std::shared_ptr<Owned<VkDeviceMemory>> allocate(VkDeviceSize bytes, uint32_t allowedTypes,
                                                    std::initializer_list<VkMemoryPropertyFlags> choices);

    Context& context_;
    std::mutex mutex_;
    std::shared_ptr<Owned<VkDeviceMemory>> chunk_;  ///< Freed when the last buffer in it is.
    VkDeviceSize chunkUsed_ = 0;
};

}  // namespace minnow::impl::vulkan
