#pragma once

#include "backend/vulkan/context.hpp"

namespace minnow::impl::vulkan {

struct Allocation {
    Owned<VkDeviceMemory> handle;
    std::byte* mapped = nullptr;
    bool isCached = false;  ///< If not, the host reads it very slowly.
};

struct Buffer final : gpu::Memory {
    std::shared_ptr<Allocation> allocation;
    Owned<VkBuffer> handle;
    std::byte* mapped = nullptr;  ///< Set if the host can reach it. It is coherent then.
};

/// Makes buffers. Small ones share allocations, of which a device may allow as few as 4,096.
class Allocator {
public:
    /// If `maps`, buffers on the device are mapped where its memory allows.
    Allocator(Context& context, bool maps) : context_(context), maps_(maps) {}

    std::unique_ptr<Buffer> createStaging(int64_t bytes);
    /// `contents`, if not empty, fills the start of the buffer.
    std::unique_ptr<Buffer> createOnDevice(int64_t bytes, std::span<const std::byte> contents);

private:
    std::unique_ptr<Buffer> createUnbound(int64_t bytes, VkMemoryRequirements& needs);
    std::shared_ptr<Allocation> allocate(VkDeviceSize bytes, uint32_t allowedTypes,
                                         std::span<const VkMemoryPropertyFlags> choices);
    void bind(Buffer& buffer, std::shared_ptr<Allocation> allocation, VkDeviceSize offset);

    Context& context_;
    bool maps_;
    std::mutex mutex_;
    std::weak_ptr<Allocation> chunk_;  ///< Freed when the last buffer in it is.
    VkDeviceSize chunkUsed_ = 0;
};

}  // namespace minnow::impl::vulkan
