#pragma once

#include "backend/vulkan/context.hpp"

namespace minnow::impl::vulkan {

/// Commands with their own pool and fence: recorded once, then run any number of times.
class CommandBuffer {
public:
    /// A stage of the pipeline, with what it does to memory.
    struct Stage {
        VkPipelineStageFlags stage;
        VkAccessFlags reads;
        VkAccessFlags writes;
    };
    static constexpr Stage kTransfer{VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_READ_BIT,
                                     VK_ACCESS_TRANSFER_WRITE_BIT};
    static constexpr Stage kCompute{VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                                    VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_UNIFORM_READ_BIT, VK_ACCESS_SHADER_WRITE_BIT};
    static constexpr Stage kDevice{kTransfer.stage | kCompute.stage, kTransfer.reads | kCompute.reads,
                                   kTransfer.writes | kCompute.writes};
    static constexpr Stage kHost{VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT, VK_ACCESS_HOST_WRITE_BIT};

    explicit CommandBuffer(Context& context);

    VkCommandBuffer operator*() const { return submissions_.back(); }

    void copy(VkBuffer from, int64_t fromOffset, VkBuffer to, int64_t toOffset, int64_t bytes);
    /// What `to` does from here on waits for, and sees, what `from` did.
    void barrier(const Stage& from, const Stage& to);
    /// What follows is a submission of its own.
    void split();
    void end();
    /// Submits, and waits.
    void run();

private:
    void begin();

    Context& context_;
    Owned<VkCommandPool> pool_;
    Owned<VkFence> fence_;
    std::vector<VkCommandBuffer> submissions_;
    bool wasQuick_ = false;
};

}  // namespace minnow::impl::vulkan
