#pragma once

#include "backend/gpu/submissions.hpp"
#include "backend/gpu/tuning/cache.hpp"
#include "backend/opencl/context.hpp"
#include "core/base/once_map.hpp"

namespace minnow::impl::opencl {

std::string toOpenClC(const gpu::Source& source);

struct Program {
    Owned<cl_program> handle;
    size_t mostInvocations = 0;
    std::string text{};  ///< Empty if it came from the cache.
};

struct Pipeline final : gpu::Pipeline {
    const Program* program = nullptr;
    std::vector<gpu::Source::Binding> bindings;
    gpu::Workgroup workgroup{};
    size_t sharedBytes = 0;
};

/// Builds each text once. The workgroup's size is given at the launch.
class Programs {
public:
    Programs(const Context& context, gpu::Cache& cache) : context_(context), cache_(cache) {}
    const Pipeline& get(const gpu::Source& source, const gpu::Workgroup& workgroup);

    void save(std::span<const gpu::Pipeline* const> pipelines);

private:
    void keep(const Program& program);
    Program create(const std::string& text) const;
    Program build(Owned<cl_program> handle) const;

    const Context& context_;
    gpu::Cache& cache_;
    OnceMap<std::string, Program> programs_;
    OnceMap<std::pair<const Program*, gpu::Workgroup>, Pipeline> pipelines_;
};

/// A launch with its arguments set, ready to be queued any number of times.
class BoundKernel {
public:
    BoundKernel(const Context& context, const gpu::Launch& launch);
    void enqueue(cl_command_queue queue, const gpu::Dispatch& dispatch, cl_event* event = nullptr) const;

private:
    const Context& context_;
    Owned<cl_kernel> kernel_;
    std::array<size_t, 3> local_{};
};

}  // namespace minnow::impl::opencl
