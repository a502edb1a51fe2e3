#include "support/watched_driver.hpp"

#include "backend/opencl/driver.hpp"
#include "backend/opencl/opencl.hpp"
#include "backend/vulkan/context.hpp"
#include "backend/vulkan/vulkan.hpp"
#include "support/allocations.hpp"

namespace minnow::impl::test {
namespace {

bool creates(std::string_view call) { return call.substr(2).starts_with("Create") || call == "vkAllocateMemory"; }

bool destroys(std::string_view call) {
    return call.starts_with("vkDestroy") || call.starts_with("clRelease") || call == "vkFreeMemory";
}

bool waits(std::string_view call) { return call == "vkQueueWaitIdle" || call == "clFinish"; }

bool isToFail(const char* call) {
    if (destroys(call)) return false;
    if (WatchedDriver::failed) return WatchedDriver::losesDevice;
    if (WatchedDriver::untilFailure < 0) return false;
    if (WatchedDriver::untilFailure-- > 0) return false;
    WatchedDriver::failed = call;
    return true;
}

/// A driver's own allocations never fail: its compiler would not survive that.
struct InsideDriver {
    int64_t untilFailure = std::exchange(Allocations::untilFailure, -1);
    ~InsideDriver() { Allocations::untilFailure = untilFailure; }
};

/// `Tag` tells functions of one type apart.
template <class Function, class Tag>
struct Hook;

template <class Result, class... Args, class Tag>
struct Hook<Result (*)(Args...), Tag> {
    static inline std::atomic<Result (*)(Args...)> real = nullptr;
    static inline std::atomic<const char*> name = nullptr;

    static void* install(const char* named, void* function) {
        name = named;
        real = reinterpret_cast<Result (*)(Args...)>(function);
        return reinterpret_cast<void*>(call);
    }

    static Result call(Args... args) {
        const InsideDriver inside;
        [[maybe_unused]] const auto last = std::get<sizeof...(Args) - 1>(std::tuple(args...));
        if constexpr (!std::is_void_v<Result>) {
            if (isToFail(name)) {
                if (WatchedDriver::losesDevice && waits(name.load()))
                    real.load()(args...);  // A lost device does no more work.
                return failure(last);
            }
        }
        WatchedDriver::objects += creates(name.load()) ? 1 : destroys(name.load()) ? -1 : 0;
        if constexpr (std::is_same_v<decltype(last), cl_event* const>) WatchedDriver::objects += last ? 1 : 0;
        return real.load()(args...);
    }

    static Result failure([[maybe_unused]] auto last) {
        const cl_int status = WatchedDriver::losesDevice ? CL_OUT_OF_RESOURCES : CL_OUT_OF_HOST_MEMORY;
        if constexpr (std::is_same_v<Result, VkResult>) {
            return WatchedDriver::losesDevice ? VK_ERROR_DEVICE_LOST : VK_ERROR_OUT_OF_DEVICE_MEMORY;
        } else if constexpr (std::is_pointer_v<Result>) {
            *last = status;
            return nullptr;
        } else {
            return status;
        }
    }
};

void* interpose(const char* name, void* function) {
#define HOOK(call, Type) \
    if (std::string_view(name) == #call) return Hook<Type, struct call##Tag>::install(#call, function);
#define VULKAN(call) HOOK(call, PFN_##call)
#define OPENCL(call) HOOK(call, decltype(&::call))
    MINNOW_VULKAN_FUNCTIONS(VULKAN)
    VULKAN(vkCreateInstance)
    MINNOW_OPENCL_FUNCTIONS(OPENCL)
    return function;
}

}  // namespace

std::shared_ptr<gpu::Shared> WatchedDriver::open(const std::string& target, const std::shared_ptr<gpu::Cache>& cache) {
    if (backendOf(target) == "opencl") return opencl::openForTests(cache, interpose);
    // The first instance stays, and so must not be among the objects.
    [[maybe_unused]] static const size_t devices = vulkan::listDevices().size();
    return vulkan::openForTests(cache, target == "vulkan_baseline", interpose);
}

}  // namespace minnow::impl::test
