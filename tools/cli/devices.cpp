// `minnow devices`: lists each backend's devices with the index that `--device` takes, or says why it has none.

#include "cli/commands.hpp"

namespace minnow::impl::cli {

void listDevices() {
    for (const Device& device : minnow::listDevices()) {
        const char* backend = minnow::nameOf(device.backend);
        printLine(device.index < 0 ? formatted("{:<7} -  unavailable: {}", backend, device.name)
                                   : formatted("{:<7} {}  {}{}", backend, device.index, device.name,
                                               device.isSoftware ? " [software]" : ""));
    }
}

}  // namespace minnow::impl::cli
