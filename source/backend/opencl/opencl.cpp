#include "backend/opencl/opencl.hpp"

#include "backend/opencl/programs.hpp"

namespace minnow::impl::opencl {
namespace {

constexpr const Creator<gpu::Create>* kCreators[] = {&gpu::kElementwise, &gpu::kReshape, &gpu::kConcat, &gpu::kReduce,
                                                     &gpu::kMatMul,      &gpu::kConv,    &gpu::kPool};

cl_mem handleOf(const gpu::Memory* memory) { return static_cast<const Memory*>(memory)->handle.get(); }

/// Runs `enqueue` and waits for the queue, after a failure too: the queue may still hold the caller's memory.
template <class Enqueue>
void runToEnd(const Context& context, cl_command_queue queue, Enqueue enqueue) {
    try {
        enqueue();
    } catch (const Error&) {
        context.clFinish(queue);
        throw;
    }
    check(context.clFinish(queue), "clFinish");
}

/// OpenCL 1.2 cannot record, so this keeps each kernel with its arguments set and queues them all again.
class Replay final : public gpu::Commands {
public:
    Replay(const Context& context, cl_command_queue queue, const gpu::Recording& recording)
        : context_(context), queue_(queue), uploads_(recording.uploads), downloads_(recording.downloads) {
        for (const gpu::Launch& launch : recording.launches) kernels_.emplace_back(context, launch);
    }

    void run(std::span<std::byte* const> uploads, std::span<std::byte* const> downloads) override {
        runToEnd(context_, queue_, [&] {
            for (size_t i = 0; i < uploads.size(); ++i) {
                const auto& [buffer, offset, bytes] = uploads_[i];
                check(context_.clEnqueueWriteBuffer(queue_, handleOf(buffer), CL_FALSE, offset, bytes, uploads[i], 0,
                                                    nullptr, nullptr),
                      "clEnqueueWriteBuffer");
            }
            for (const BoundKernel& kernel : kernels_) kernel.enqueue(queue_);
            for (size_t i = 0; i < downloads.size(); ++i) {
                const auto& [buffer, offset, bytes] = downloads_[i];
                const cl_bool waits = i + 1 == downloads.size() ? CL_TRUE : CL_FALSE;
                check(context_.clEnqueueReadBuffer(queue_, handleOf(buffer), waits, offset, bytes, downloads[i], 0,
                                                   nullptr, nullptr),
                      "clEnqueueReadBuffer");
            }
        });
    }

private:
    const Context& context_;
    cl_command_queue queue_;
    std::vector<gpu::Transfer> uploads_;
    std::vector<gpu::Transfer> downloads_;
    std::vector<BoundKernel> kernels_;
};

class Device final : public gpu::Device {
public:
    explicit Device(int index)
        : context_(index),
          queue_(context_.createQueue(0)),
          timedQueue_(context_.createQueue(CL_QUEUE_PROFILING_ENABLE)),
          programs_(context_) {}

    const gpu::DeviceInfo& info() const override { return context_.info(); }

    std::unique_ptr<gpu::Memory> createBuffer(int64_t bytes, std::span<const std::byte> contents) override {
        auto buffer =
            std::make_unique<Memory>(create(context_.clCreateBuffer, context_.clReleaseMemObject, "clCreateBuffer",
                                            context_.handle(), CL_MEM_READ_WRITE, bytes, nullptr));
        if (contents.empty()) return buffer;
        runToEnd(context_, queue_.get(), [&] {
            check(context_.clEnqueueWriteBuffer(queue_.get(), buffer->handle.get(), CL_FALSE, 0, contents.size(),
                                                contents.data(), 0, nullptr, nullptr),
                  "clEnqueueWriteBuffer");
        });
        return buffer;
    }

    std::unique_ptr<gpu::Memory> createImage(int64_t width, int64_t height) override {
        const cl_image_format format{CL_RGBA, CL_FLOAT};
        const cl_image_desc shape{.image_type = CL_MEM_OBJECT_IMAGE2D,
                                  .image_width = static_cast<size_t>(width),
                                  .image_height = static_cast<size_t>(height)};
        return std::make_unique<Memory>(create(context_.clCreateImage, context_.clReleaseMemObject, "clCreateImage",
                                               context_.handle(), CL_MEM_READ_WRITE, &format, &shape, nullptr));
    }

    const gpu::Pipeline& compile(const gpu::Source& source, const gpu::Workgroup& workgroup) override {
        return programs_.get(source, workgroup);
    }

    std::unique_ptr<gpu::Commands> record(const gpu::Recording& recording) override {
        return std::make_unique<Replay>(context_, queue_.get(), recording);
    }

    std::vector<double> time(const std::vector<gpu::Launch>& launches) override {
        std::vector<BoundKernel> kernels;
        kernels.reserve(launches.size());
        for (const gpu::Launch& launch : launches) kernels.emplace_back(context_, launch);
        std::vector<Owned<cl_event>> events;
        events.reserve(kernels.size());
        runToEnd(context_, timedQueue_.get(), [&] {
            for (const BoundKernel& kernel : kernels) {
                cl_event event{};
                kernel.enqueue(timedQueue_.get(), &event);
                events.emplace_back(event, context_.clReleaseEvent);
            }
        });
        std::vector<double> times;
        times.reserve(events.size());
        for (const Owned<cl_event>& event : events) {
            times.push_back(
                static_cast<double>(stamp(event, CL_PROFILING_COMMAND_END) - stamp(event, CL_PROFILING_COMMAND_START)));
        }
        return times;
    }

private:
    cl_ulong stamp(const Owned<cl_event>& event, cl_profiling_info which) const {
        cl_ulong nanoseconds = 0;
        check(context_.clGetEventProfilingInfo(event.get(), which, sizeof nanoseconds, &nanoseconds, nullptr),
              "clGetEventProfilingInfo");
        return nanoseconds;
    }

    Context context_;
    Owned<cl_command_queue> queue_;
    Owned<cl_command_queue> timedQueue_;
    Programs programs_;
};

}  // namespace

std::vector<gpu::DeviceInfo> listDevices() { return Driver().describeDevices(); }

std::shared_ptr<gpu::Shared> openDevice(int index) {
    return std::make_shared<gpu::Shared>("opencl", kCreators, std::make_unique<Device>(index));
}

}  // namespace minnow::impl::opencl
