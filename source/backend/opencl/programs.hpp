#pragma once

#include "backend/opencl/context.hpp"
#include "core/base/store.hpp"

namespace minnow::impl::opencl {

struct Pipeline final : gpu::Pipeline {
    cl_program program{};
    std::vector<gpu::Source::Binding> bindings;
    gpu::Workgroup workgroup{};
    size_t sharedBytes = 0;
};

/// Builds each text once. The workgroup's size is given at the launch.
class Programs {
public:
    explicit Programs(const Context& context) : context_(context) {}
    const Pipeline& get(const gpu::Source& source, const gpu::Workgroup& workgroup);

private:
    struct Program {
        Owned<cl_program> handle;
        size_t mostInvocations;
    };
    Program build(const std::string& text) const;

    const Context& context_;
    Store<std::string, Program> programs_;
    Store<std::pair<cl_program, gpu::Workgroup>, Pipeline> pipelines_;
};

/// A launch with its arguments set, ready to be queued any number of times.
class BoundKernel {
public:
    BoundKernel(const Context& context, const gpu::Launch& launch);
    void enqueue(cl_command_queue queue, cl_event* event = nullptr) const;

private:
    const Context& context_;
    Owned<cl_kernel> kernel_;
    std::array<size_t, 3> local_{};
    std::array<size_t, 3> global_{};
};

}  // namespace minnow::impl::opencl
