#include "backend/gpu/device.hpp"

#include <algorithm>

#include "core/base/error.hpp"

namespace minnow::impl::gpu {

size_t chooseDevice(const std::vector<DeviceInfo>& devices, int index) {
    if (devices.empty()) fail(Fault::Device, "its driver offers no device");
    if (index >= std::ssize(devices)) {
        fail(Fault::Device, "there is no device {}; the last is {} ({})", index, devices.size() - 1,
             devices.back().name);
    }
    return index >= 0 ? index : std::ranges::min_element(devices, {}, &DeviceInfo::kind) - devices.begin();
}

}  // namespace minnow::impl::gpu
