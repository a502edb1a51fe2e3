#include "core/base/os/cores.hpp"

#include <sched.h>
#if defined(__APPLE__)
#include <sys/sysctl.h>
#else
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <fstream>
#include <map>
#include <numeric>
#include <ranges>
#include <thread>

namespace minnow::impl {

// The scheduler's cpu_capacity is tried before the clock rate. Cores of one cluster may differ in their clocks by a few
// percent.
std::vector<int> bigCores(std::vector<int> cores, const std::filesystem::path& folder) {
    for (const char* file : {"cpu_capacity", "cpufreq/cpuinfo_max_freq"}) {
        std::map<int, double> speeds;
        for (const int core : cores) std::ifstream(folder / ("cpu" + std::to_string(core)) / file) >> speeds[core];
        const double slowest = std::ranges::min(speeds | std::views::values);
        if (slowest == 0 || slowest > 0.85 * std::ranges::max(speeds | std::views::values)) continue;
        std::erase_if(cores, [&](int core) { return speeds[core] < 1.05 * slowest; });
        break;
    }
    return cores;
}

#if defined(__linux__)

std::vector<int> usableCores() {
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof set, &set) != 0) return {0};
    std::vector<int> cores;
    for (int core = 0; core < CPU_SETSIZE; ++core) {
        if (CPU_ISSET(core, &set)) cores.push_back(core);
    }
    return cores;
}

int currentCore() { return sched_getcpu(); }

void pinToCores(const std::vector<int>& cores) {
    cpu_set_t set;
    CPU_ZERO(&set);
    for (const int core : cores) CPU_SET(core, &set);
    sched_setaffinity(0, sizeof set, &set);
}

void leaveCore(int core) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
    cpu_set_t others = allowed;
    CPU_CLR(core, &others);
    if (sched_setaffinity(0, sizeof others, &others) == 0) sched_setaffinity(0, sizeof allowed, &allowed);
}

#else  // Other systems offer no affinity, and place threads themselves.

std::vector<int> usableCores() {
    std::vector<int> cores(std::max(std::thread::hardware_concurrency(), 1U));
    std::iota(cores.begin(), cores.end(), 0);
    return cores;
}

int currentCore() { return -1; }
void pinToCores(const std::vector<int>& /*cores*/) {}
void leaveCore(int /*core*/) {}

#endif

#if defined(__aarch64__)
ArmFeatures armFeatures() {
#if defined(__APPLE__)
    const auto has = [](const char* name) {
        int value = 0;
        size_t size = sizeof value;
        return sysctlbyname(name, &value, &size, nullptr, 0) == 0 && value != 0;
    };
    return {has("hw.optional.arm.FEAT_FP16"), has("hw.optional.arm.FEAT_DotProd"), has("hw.optional.arm.FEAT_I8MM")};
#else
    return {(getauxval(AT_HWCAP) & HWCAP_ASIMDHP) != 0, (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0,
            (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0};
#endif
}
#endif

}  // namespace minnow::impl
