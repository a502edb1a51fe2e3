#pragma once

#include "backend/gpu/tuning/cache.hpp"
#include "backend/vulkan/context.hpp"
#include "core/base/once_map.hpp"

namespace minnow::impl::vulkan {

/// A compiled text. Binding 0 is the uniform buffer of its arguments, and its storage buffers follow.
struct Program {
    std::string glsl;
    std::string spirv;
    Owned<VkShaderModule> module;
    Owned<VkDescriptorSetLayout> setLayout;
    Owned<VkPipelineLayout> layout;
};

struct Pipeline final : gpu::Pipeline {
    const Program* program = nullptr;
    gpu::Workgroup workgroup{};
    /// The driver's cache of this pipeline alone, so that processes which share a cache file replace none of each
    /// other's.
    Owned<VkPipelineCache> compiled;
    size_t keptBytes = 0;  ///< What the file held of it.
    Owned<VkPipeline> handle;
};

std::string toGlsl(const gpu::Source& source);

/// Compiles each text once. The workgroup's size is a specialization constant.
class Pipelines {
public:
    Pipelines(const Context& context, gpu::Cache& cache) : context_(context), cache_(cache) {}
    const Pipeline& get(const gpu::Source& source, const gpu::Workgroup& workgroup);

    void save(std::span<const gpu::Pipeline* const> pipelines);

private:
    Program createProgram(const std::string& glsl, const gpu::Source& source) const;
    std::unique_ptr<Pipeline> createPipeline(const Program& program, const gpu::Workgroup& workgroup,
                                             const gpu::Source& source);

    const Context& context_;
    gpu::Cache& cache_;
    OnceMap<std::string, Program> programs_;
    OnceMap<std::pair<const Program*, gpu::Workgroup>, std::unique_ptr<Pipeline>> pipelines_;
};

}  // namespace minnow::impl::vulkan
