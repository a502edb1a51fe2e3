#pragma once

#include <filesystem>
#include <vector>

namespace minnow::impl {

/// The numbers of the cores that this process may run on.
std::vector<int> usableCores();

/// All of `cores` but the slowest cluster, if that is much slower than the fastest. `folder` has Linux's cpuN folders.
std::vector<int> bigCores(std::vector<int> cores, const std::filesystem::path& folder = "/sys/devices/system/cpu");

/// The core that the calling thread is on just now.
int currentCore();

/// Keeps the calling thread on these cores, if the system allows it.
void stayOn(const std::vector<int>& cores);

/// Moves the calling thread from this core to another that it may run on, if there is one.
void leaveCore(int core);

struct ArmFeatures {
    bool fp16, dot, i8mm;
};
/// Returns the extensions that the processor has. It is defined only on 64-bit Arm.
ArmFeatures armFeatures();

}  // namespace minnow::impl
