// Vulkan buffers and their memory: the choice of memory type, suballocation of small buffers, and staging buffers.
// Device memory is mapped where the host can reach it, so that transfers need no staging copy.

#pragma once

#include "backend/vulkan/context.hpp"

namespace minnow::impl::vulkan {

struct Allocation {
    Owned<VkDeviceMemory> handle;
    std::byte* mapped = nullptr;
    bool isCached = false;  ///< The memory is host-cached. If not, the host reads it very slowly.
};

struct Buffer final : gpu::Memory {
    std::shared_ptr<Allocation> allocation;
    Owned<VkBuffer> handle;
    std::byte* mapped = nullptr;  ///< The host's coherent mapping of the buffer, or null if it has none.
    int64_t start = 0;            ///< Imported memory starts this far into the buffer, which covers whole pages.
};

/// Creates buffers. Small ones share an allocation, since a device may allow as few as 4,096 allocations.
class Allocator {
public:
    /// If `maps` is set, device buffers are mapped into the host wherever a memory type allows it.
    Allocator(Context& context, bool maps) : context_(context), maps_(maps) {}

    std::unique_ptr<Buffer> createStaging(int64_t bytes);
    /// Creates a buffer in device memory, and copies `contents`, which may be empty, to its start.
    std::unique_ptr<Buffer> createOnDevice(int64_t bytes, std::span<const std::byte> contents);
    /// Creates a buffer for transfers over the host's memory. Returns null if the device or its driver will not.
    std::unique_ptr<Buffer> import(std::span<std::byte> host);

private:
    std::unique_ptr<Buffer> createUnbound(int64_t bytes, VkMemoryRequirements& needs);
    std::shared_ptr<Allocation> allocate(VkDeviceSize bytes, uint32_t allowedTypes,
                                         std::span<const VkMemoryPropertyFlags> choices);
    void bind(Buffer& buffer, std::shared_ptr<Allocation> allocation, VkDeviceSize offset);

    Context& context_;
    bool maps_;
    std::mutex mutex_;
    /// The allocation that small buffers go into. It is freed with the last of them.
    std::weak_ptr<Allocation> chunk_;
    VkDeviceSize chunkUsed_ = 0;
};

}  // namespace minnow::impl::vulkan
