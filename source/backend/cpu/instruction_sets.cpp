#include "backend/cpu/instruction_sets.hpp"

#include "core/base/error.hpp"

namespace minnow::impl::cpu {

std::vector<const Microkernels*> availableMicrokernels() {
    std::vector<const Microkernels*> available;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw")) {
        available.push_back(&avx512::kMicrokernels);
    }
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) available.push_back(&avx2::kMicrokernels);
#endif
    available.push_back(&baseline::kMicrokernels);
    return available;
}

const Microkernels& findMicrokernels(std::string_view name) {
    const std::vector<const Microkernels*> available = availableMicrokernels();
    for (const Microkernels* microkernels : available) {
        if (name.empty() || name == microkernels->name) return *microkernels;
    }
    fail(Fault::Device, "this processor has no instruction set \"{}\"; it has {}", name,
         joined(available, ", ", [](const Microkernels* microkernels) { return microkernels->name; }));
}

}  // namespace minnow::impl::cpu
