#include "backend/vulkan/memory.hpp"

#include <algorithm>

#include "backend/vulkan/command_buffer.hpp"
#include "core/base/error.hpp"

namespace minnow::impl::vulkan {
namespace {

constexpr VkDeviceSize kChunkBytes = 4 << 20;

}  // namespace

std::unique_ptr<Buffer> Allocator::createUnbound(int64_t bytes, VkMemoryRequirements& needs) {
    auto buffer = std::make_unique<Buffer>();
    buffer->handle =
        MINNOW_VK_CREATE(context_, Buffer, BUFFER, .size = static_cast<VkDeviceSize>(std::max<int64_t>(bytes, 16)),
                         .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                                  VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT);
    context_.vkGetBufferMemoryRequirements(context_.device(), *buffer->handle, &needs);
    return buffer;
}

std::shared_ptr<Owned<VkDeviceMemory>> Allocator::allocate(VkDeviceSize bytes, uint32_t allowedTypes,
                                                           std::initializer_list<VkMemoryPropertyFlags> choices) {
    for (const VkMemoryPropertyFlags wanted : choices) {
        for (uint32_t type = 0; type < context_.memory().memoryTypeCount; ++type) {
            if ((allowedTypes >> type & 1) == 0 ||
                (context_.memory().memoryTypes[type].propertyFlags & wanted) != wanted)
                continue;
            const VkMemoryAllocateInfo info{
                .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = bytes, .memoryTypeIndex = type};
            return std::make_shared<Owned<VkDeviceMemory>>(
                context_.create(context_.vkAllocateMemory, context_.vkFreeMemory, info, "vkAllocateMemory"));
        }
    }
    fail(Fault::Device, "the device has no suitable type of memory");
}

std::unique_ptr<Buffer> Allocator::createStaging(int64_t bytes) {
    constexpr VkMemoryPropertyFlags kVisible =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    VkMemoryRequirements needs;
    std::unique_ptr<Buffer> buffer = createUnbound(bytes, needs);
    buffer->allocation =
        allocate(needs.size, needs.memoryTypeBits, {kVisible | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, kVisible});
    check(context_.vkBindBufferMemory(context_.device(), *buffer->handle, **buffer->allocation, 0),
          "vkBindBufferMemory");
    void* mapped = nullptr;
    check(context_.vkMapMemory(context_.device(), **buffer->allocation, 0, VK_WHOLE_SIZE, 0, &mapped), "vkMapMemory");
    buffer->mapped = static_cast<std::byte*>(mapped);
    return buffer;
}

// All buffers have the same usage, and so accept the same types of memory.
std::unique_ptr<Buffer> Allocator::createOnDevice(int64_t bytes, std::span<const std::byte> contents) {
    VkMemoryRequirements needs;
    std::unique_ptr<Buffer> buffer = createUnbound(bytes, needs);
    const auto onDevice = [&](VkDeviceSize size) {
        return allocate(size, needs.memoryTypeBits, {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0});
    };
    VkDeviceSize offset = 0;
    if (needs.size > kChunkBytes / 4) {
        buffer->allocation = onDevice(needs.size);
    } else {
        const std::scoped_lock lock(mutex_);
        offset = (chunkUsed_ + needs.alignment - 1) / needs.alignment * needs.alignment;
        if (!chunk_ || offset + needs.size > kChunkBytes) {
            chunk_ = onDevice(kChunkBytes);
            offset = 0;
        }
        chunkUsed_ = offset + needs.size;
        buffer->allocation = chunk_;
    }
    check(context_.vkBindBufferMemory(context_.device(), *buffer->handle, **buffer->allocation, offset),
          "vkBindBufferMemory");
    if (contents.empty()) return buffer;

    const std::unique_ptr<Buffer> staging = createStaging(std::ssize(contents));
    std::ranges::copy(contents, staging->mapped);
    CommandBuffer commands(context_);
    commands.copy(*staging->handle, 0, *buffer->handle, 0, std::ssize(contents));
    commands.barrier(CommandBuffer::kTransfer, CommandBuffer::kCompute);
    commands.end();
    commands.run();
    return buffer;
}

}  // namespace minnow::impl::vulkan
