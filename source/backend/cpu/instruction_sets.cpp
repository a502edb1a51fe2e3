#include "backend/cpu/instruction_sets.hpp"

#include "core/base/error.hpp"

#if defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace minnow::impl::cpu {

namespace {

[[maybe_unused]] Microkernels withNarrow(Microkernels microkernels, const char* name, const Narrow& narrow) {
    microkernels.name = name;
    microkernels.narrow = &narrow;
    return microkernels;
}

}  // namespace

std::vector<const Microkernels*> availableMicrokernels() {
    std::vector<const Microkernels*> available;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw")) {
        available.push_back(&avx512::kMicrokernels);
        // The dot product of bfloat16 has twice the rate of fp32 on AMD's cores, and less than it on Intel's.
        static const Microkernels kBf16 = withNarrow(avx512::kMicrokernels, "avx512_bf16", avx512_bf16::kNarrow);
        if (__builtin_cpu_supports("avx512bf16"))
            available.insert(available.begin() + (__builtin_cpu_is("amd") ? 0 : 1), &kBf16);
    }
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) available.push_back(&avx2::kMicrokernels);
#elif defined(__aarch64__)
    static const Microkernels kFp16 = withNarrow(baseline::kMicrokernels, "neon_fp16", neon_fp16::kNarrow);
    if ((getauxval(AT_HWCAP) & HWCAP_ASIMDHP) != 0) available.push_back(&kFp16);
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
