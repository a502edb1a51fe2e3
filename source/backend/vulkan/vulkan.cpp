#include "backend/vulkan/vulkan.hpp"

#include "backend/vulkan/pipelines.hpp"
#include "backend/vulkan/recording.hpp"

namespace minnow::impl::vulkan {
namespace {

constexpr const Creator<gpu::Create>* kCreators[] = {&gpu::kElementwise, &gpu::kReshape, &gpu::kConcat, &gpu::kReduce,
                                                     &gpu::kMatMul,      &gpu::kConv,    &gpu::kPool};

class Device final : public gpu::Device {
public:
    explicit Device(int index) : context_(index), allocator_(context_), pipelines_(context_) {}

    const gpu::DeviceInfo& info() const override { return context_.info(); }

    std::unique_ptr<gpu::Memory> createBuffer(int64_t bytes, std::span<const std::byte> contents) override {
        return allocator_.createOnDevice(bytes, contents);
    }
    std::unique_ptr<gpu::Memory> createImage(int64_t /*width*/, int64_t /*height*/) override {
        fail(Fault::Internal, "the Vulkan backend uses no images");
    }
    const gpu::Pipeline& compile(const gpu::Source& source, const gpu::Workgroup& workgroup) override {
        return pipelines_.get(source, workgroup);
    }
    std::unique_ptr<gpu::Commands> record(const gpu::Recording& recording) override {
        return vulkan::record(context_, allocator_, recording);
    }
    std::vector<double> time(const std::vector<gpu::Launch>& launches) override {
        return timeLaunches(context_, allocator_, launches);
    }

private:
    Context context_;
    Allocator allocator_;
    Pipelines pipelines_;
};

}  // namespace

std::vector<gpu::DeviceInfo> listDevices() { return Instance().describeDevices(); }

std::shared_ptr<gpu::Shared> openDevice(int index) {
    return std::make_shared<gpu::Shared>("vulkan", kCreators, std::make_unique<Device>(index));
}

}  // namespace minnow::impl::vulkan
