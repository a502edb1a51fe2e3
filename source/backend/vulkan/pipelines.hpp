#pragma once

#include "backend/vulkan/context.hpp"
#include "core/base/store.hpp"

namespace minnow::impl::vulkan {

/// A compiled text. Binding 0 is the uniform buffer of its arguments, and its storage buffers follow.
struct Program {
    Owned<VkShaderModule> module;
    Owned<VkDescriptorSetLayout> setLayout;
    Owned<VkPipelineLayout> layout;
};

struct Pipeline final : gpu::Pipeline {
    const Program* program = nullptr;
    Owned<VkPipeline> handle;
};

/// Compiles each text once. The workgroup's size is a specialization constant.
class Pipelines {
public:
    explicit Pipelines(const Context& context) : context_(context) {}
    const Pipeline& get(const gpu::Source& source, const gpu::Workgroup& workgroup);

private:
    Program createProgram(const std::string& glsl, size_t buffers) const;
    std::unique_ptr<Pipeline> createPipeline(const Program& program, const gpu::Workgroup& workgroup,
                                             int sharedVectors) const;

    const Context& context_;
    Store<std::string, Program> programs_;
    Store<std::pair<const Program*, gpu::Workgroup>, std::unique_ptr<Pipeline>> pipelines_;
};

}  // namespace minnow::impl::vulkan
