// CPU topology and thread affinity: the usable cores, the big cores of a big.LITTLE system, and Arm's feature flags.
// The CPU backend sizes and pins its thread pool with these.

#pragma once

#include <filesystem>
#include <vector>

namespace minnow::impl {

/// Returns the numbers of the cores that this process may run on.
std::vector<int> usableCores();

/// Returns `cores` without the slowest cluster, if that is much slower than the fastest. `folder` is where Linux has
/// its cpuN folders.
std::vector<int> bigCores(std::vector<int> cores, const std::filesystem::path& folder = "/sys/devices/system/cpu");

/// Returns the core that the calling thread is running on, or -1 if the system does not say.
int currentCore();

/// Pins the calling thread to these cores, if the system allows it.
void pinToCores(const std::vector<int>& cores);

/// Moves the calling thread from this core to another that it may run on, if there is one.
void leaveCore(int core);

struct ArmFeatures {
    bool fp16, dot, i8mm;
};
/// Returns the extensions that the processor has. It is defined only on 64-bit Arm.
ArmFeatures armFeatures();

}  // namespace minnow::impl
