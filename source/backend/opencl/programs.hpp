// Compiles a generated kernel for OpenCL, from gpu::Source to OpenCL C to a program, and binds it to a launch's
// arguments. Program binaries are kept in the gpu::Cache, so that later starts skip the compiler.

#pragma once

#include "backend/gpu/submissions.hpp"
#include "backend/gpu/tuning/cache.hpp"
#include "backend/opencl/context.hpp"
#include "core/base/once_map.hpp"

namespace minnow::impl::opencl {

/// Returns the complete OpenCL C source for a kernel.
std::string toOpenClC(const gpu::Source& source);

struct Program {
    Owned<cl_program> handle;
    size_t maxInvocations = 0;
    /// The source, which is the binary's cache key. It is empty if the binary came from the cache.
    std::string text{};
};

struct Pipeline final : gpu::Pipeline {
    const Program* program = nullptr;
    std::vector<gpu::Source::Binding> bindings;
    gpu::Workgroup workgroup{};
    size_t sharedBytes = 0;
};

/// Owns a device's programs. Each source is built once, since the workgroup size is given at launch.
class Programs {
public:
    Programs(const Context& context, gpu::Cache& cache) : context_(context), cache_(cache) {}
    const Pipeline& get(const gpu::Source& source, const gpu::Workgroup& workgroup);

    void save(std::span<const gpu::Pipeline* const> pipelines);

private:
    /// Puts the program's binary in the cache, unless it came from there.
    void keep(const Program& program);
    Program create(const std::string& text) const;
    Program build(Owned<cl_program> handle) const;

    const Context& context_;
    gpu::Cache& cache_;
    OnceMap<std::string, Program> programs_;
    OnceMap<std::pair<const Program*, gpu::Workgroup>, Pipeline> pipelines_;
};

/// A cl_kernel with the arguments of one launch set, which can be enqueued any number of times.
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
