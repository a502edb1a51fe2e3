#include "api/runtime.hpp"

#include "backend/cpu/instruction_sets.hpp"
#include "backend/opencl/opencl.hpp"
#include "backend/vulkan/vulkan.hpp"
#include "core/base/cores.hpp"

namespace minnow::impl {
namespace {

constexpr std::string_view kReference = "reference";

struct GpuApi {
    minnow_backend backend;
    std::vector<gpu::DeviceInfo> (*list)();
    std::shared_ptr<gpu::Shared> (*open)(int index, const std::shared_ptr<gpu::Cache>& cache);
};
constexpr GpuApi kGpuApis[] = {
    {MINNOW_VULKAN, vulkan::listDevices, vulkan::openDevice},
    {MINNOW_OPENCL, opencl::listDevices, opencl::openDevice},
};

}  // namespace

BackendChoice Runtime::choose(const Config& config) {
    if (!config.cacheFile.empty()) setCacheFile(config.cacheFile);
    BackendChoice choice;
    const auto opens = [&](minnow_backend backend) {
        const auto* api = std::ranges::find(kGpuApis, backend, &GpuApi::backend);
        if (api == std::end(kGpuApis)) return true;
        try {
            const auto& shared = gpus_.get({backend, config.device}, [&] { return api->open(config.device, cache_); });
            choice.backends.push_back(gpu::createBackend(shared, config.gpu));
            return true;
        } catch (const Error& error) {
            choice.warnings.push_back(formatted("{} cannot be used: {}", minnow_backend_name(backend), error.what()));
            return false;
        }
    };
    const auto chosen = std::ranges::find_if(config.backends, opens);
    if (chosen == config.backends.end()) fail(Fault::Device, "{}", joined(choice.warnings, "; "));
    choice.chosen = *chosen;
    if (config.backends == std::vector{MINNOW_CPU} && config.device > 0) {
        fail(Fault::Device, "the CPU is device 0, and there is no device {}", config.device);
    }

    if (config.cpu.instructionSet != kReference) {
        choice.backends.push_back(cpu::createBackend(cpu_, config.cpu));
    } else if (choice.chosen != MINNOW_CPU) {
        fail(Fault::InvalidArgument, "the reference kernels are for the CPU backend");
    }
    choice.device = choice.backends.empty() ? kReference : choice.backends[0]->deviceName();
    const bool cpuNarrows = !choice.backends.empty() && cpu::findMicrokernels(config.cpu.instructionSet).narrow;
    if (config.gpu.isLowPrecision && choice.chosen == MINNOW_CPU && !cpuNarrows) {
        choice.warnings.emplace_back("this cpu has no faster arithmetic in 16 bits, and runs in fp32");
    } else if (config.gpu.isLowPrecision) {
        choice.precision = MINNOW_PRECISION_LOW;
    }
    return choice;
}

std::string Runtime::updateCacheFile() {
    gpus_.forEach([](const std::shared_ptr<gpu::Shared>& shared) { shared->tuner.save(); });
    return cache_->save();
}

std::vector<DeviceEntry> Runtime::listDevices() {
    const size_t cores = usableCores().size();
    std::vector<DeviceEntry> entries{
        {MINNOW_CPU, 0, formatted("{}, {} core{}", cpu::findMicrokernels("").name, cores, cores == 1 ? "" : "s"),
         false}};
    for (const GpuApi& api : kGpuApis) {
        try {
            const std::vector<gpu::DeviceInfo> devices = api.list();
            gpu::chooseDevice(devices, -1);
            for (int i = 0; i < std::ssize(devices); ++i) {
                entries.push_back(
                    {api.backend, i, devices[i].name, devices[i].kind == gpu::DeviceInfo::Kind::Software});
            }
        } catch (const Error& error) {
            entries.push_back({api.backend, -1, error.what(), false});
        }
    }
    return entries;
}

}  // namespace minnow::impl
