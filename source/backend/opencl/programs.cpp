#include "backend/opencl/programs.hpp"

#include <algorithm>

#include "backend/gpu/homes.hpp"
#include "core/base/error.hpp"
#include "embedded/prelude_cl.hpp"

namespace minnow::impl::opencl {
namespace {

// The parameters are each binding, once to read and once to write as it is used, then the arguments, then the scratch.
// No launch reads what it writes, so two pointers to one buffer may be `restrict`.
std::string toOpenClC(const gpu::Source& source) {
    std::vector<std::pair<const char*, std::string>> parameters;
    for (size_t i = 0; i < source.bindings.size(); ++i) {
        const auto [isImage, read, written] = source.bindings[i];
        if (read)
            parameters.emplace_back(isImage ? "__read_only image2d_t" : "const __global float4* restrict",
                                    formatted("b{}", i));
        if (written)
            parameters.emplace_back(isImage ? "__write_only image2d_t" : "__global float4* restrict",
                                    formatted("b{}_out", i));
    }
    for (size_t i = 0; i < source.arguments; ++i) parameters.emplace_back("int", formatted("a{}", i));
    const std::string declared =
        joined(parameters, ", ", [](const auto& p) { return formatted("{} {}", p.first, p.second); });
    const std::string passed = joined(parameters, ", ", [](const auto& p) { return p.second; });
    return formatted("{0}#define PARAMETERS {1},\n#define ARGUMENTS {2},\n{3}__kernel void run({1}{4}) {{\n{5}}}\n",
                     embedded::prelude_cl, declared, passed, source.definitions,
                     source.sharedVectors > 0 ? ", __local float4* scratch" : "", source.body);
}

Owned<cl_kernel> createKernel(const Context& context, cl_program program) {
    return create(context.clCreateKernel, context.clReleaseKernel, "clCreateKernel", program, "run");
}

const Pipeline& pipelineOf(const gpu::Launch& launch) { return *static_cast<const Pipeline*>(launch.pipeline); }

}  // namespace

const Pipeline& Programs::get(const gpu::Source& source, const gpu::Workgroup& workgroup) {
    const std::string text = toOpenClC(source);
    const Program& program = programs_.get(text, [&] { return build(text); });
    const auto invocations = static_cast<size_t>(workgroup[0]) * workgroup[1] * workgroup[2];
    if (invocations > program.mostInvocations) {
        fail(Fault::Device, "its workgroups can have at most {} invocations", program.mostInvocations);
    }
    return pipelines_.get({program.handle.get(), workgroup}, [&] {
        Pipeline pipeline;
        pipeline.program = program.handle.get();
        pipeline.bindings = source.bindings;
        pipeline.workgroup = workgroup;
        pipeline.sharedBytes = invocations * source.sharedVectors * gpu::kVectorBytes;
        return pipeline;
    });
}

Programs::Program Programs::build(const std::string& text) const {
    const char* lines = text.c_str();
    Program program{create(context_.clCreateProgramWithSource, context_.clReleaseProgram, "clCreateProgramWithSource",
                           context_.handle(), 1, &lines, nullptr),
                    0};
    cl_device_id device = context_.device();
    const cl_int status =
        context_.clBuildProgram(program.handle.get(), 1, &device, "-w -cl-single-precision-constant", nullptr, nullptr);
    if (status == CL_BUILD_PROGRAM_FAILURE) {
        size_t size = 0;
        context_.clGetProgramBuildInfo(program.handle.get(), device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
        std::vector<char> log(size + 1);
        context_.clGetProgramBuildInfo(program.handle.get(), device, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr);
        fail(Fault::Device, "{}", std::string_view(log.data()));
    }
    check(status, "clBuildProgram");
    check(
        context_.clGetKernelWorkGroupInfo(createKernel(context_, program.handle.get()).get(), device,
                                          CL_KERNEL_WORK_GROUP_SIZE, sizeof(size_t), &program.mostInvocations, nullptr),
        "clGetKernelWorkGroupInfo");
    return program;
}

BoundKernel::BoundKernel(const Context& context, const gpu::Launch& launch)
    : context_(context), kernel_(createKernel(context, pipelineOf(launch).program)) {
    const Pipeline& pipeline = pipelineOf(launch);
    cl_uint next = 0;
    const auto set = [&](size_t bytes, const void* value) {
        check(context.clSetKernelArg(kernel_.get(), next++, bytes, value), "clSetKernelArg");
    };
    for (size_t i = 0; i < launch.bindings.size(); ++i) {
        cl_mem memory = static_cast<const Memory*>(launch.bindings[i])->handle.get();
        for (const bool used : {pipeline.bindings[i].read, pipeline.bindings[i].written}) {
            if (used) set(sizeof(cl_mem), static_cast<const void*>(&memory));
        }
    }
    for (const int32_t argument : launch.arguments) set(sizeof argument, &argument);
    if (pipeline.sharedBytes > 0) set(pipeline.sharedBytes, nullptr);
    std::ranges::copy(pipeline.workgroup, local_.begin());
    global_ = {local_[0] * launch.groups, local_[1], local_[2]};
}

void BoundKernel::enqueue(cl_command_queue queue, cl_event* event) const {
    check(context_.clEnqueueNDRangeKernel(queue, kernel_.get(), 3, nullptr, global_.data(), local_.data(), 0, nullptr,
                                          event),
          "clEnqueueNDRangeKernel");
}

}  // namespace minnow::impl::opencl
