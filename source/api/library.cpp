// The C functions that belong to no model: the version, the last error of each thread, the names of enums, and the list
// of devices.

#include "api/boundary.hpp"
#include "runtime/runtime.hpp"

using namespace minnow::impl;

namespace {

/// A thread's last error. The message is not a std::string, so that running out of memory can be reported too.
struct Failure {
    minnow_status status = MINNOW_OK;
    std::array<char, 4096> message{};
};

Failure& lastFailure() {
    thread_local Failure failure;
    return failure;
}

minnow_status remember(minnow_status status, std::string_view message) {
    auto& [kept, text] = lastFailure();
    text[message.copy(text.data(), text.size() - 1)] = '\0';
    return kept = status;
}

}  // namespace

minnow_status minnow::impl::recordError() noexcept {
    try {
        throw;
    } catch (const Error& error) {
        return remember(static_cast<minnow_status>(error.fault()), error.what());
    } catch (const std::bad_alloc&) {
        return remember(MINNOW_OUT_OF_MEMORY, "out of memory");
    } catch (const std::exception& error) {
        return remember(MINNOW_INTERNAL_ERROR, error.what());
    } catch (...) {
        return remember(MINNOW_INTERNAL_ERROR, "an unknown exception");
    }
}

struct minnow_devices {
    std::vector<DeviceEntry> entries;
    std::vector<minnow_device_info> infos;
};

const char* minnow_version() { return MINNOW_VERSION; }

const char* minnow_last_error() { return lastFailure().message.data(); }

minnow_status minnow_last_status() { return lastFailure().status; }

const char* minnow_type_name(minnow_type type) {
    static_assert(MINNOW_UINT4 == static_cast<int>(kLastDataType));
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals
    return static_cast<unsigned>(type) <= MINNOW_UINT4 ? nameOf(static_cast<DataType>(type)).data() : nullptr;
}

const char* minnow_backend_name(minnow_backend backend) {
    switch (backend) {
        case MINNOW_CPU: return "cpu";
        case MINNOW_OPENCL: return "opencl";
        case MINNOW_AUTO: return "auto";
        case MINNOW_VULKAN: return "vulkan";
    }
    return nullptr;
}

minnow_status minnow_devices_create(minnow_devices** devices) {
    return guarded([&] {
        required(devices, "result");
        auto list = std::make_unique<minnow_devices>();
        list->entries = Runtime::listDevices();
        for (const DeviceEntry& entry : list->entries)
            list->infos.push_back({entry.backend, entry.index, entry.name.c_str(), entry.isSoftware ? 1 : 0});
        *devices = list.release();
    });
}

void minnow_devices_destroy(minnow_devices* devices) { delete devices; }

const minnow_device_info* minnow_devices_get(const minnow_devices* devices, size_t index) {
    return devices && index < devices->infos.size() ? &devices->infos[index] : nullptr;
}
