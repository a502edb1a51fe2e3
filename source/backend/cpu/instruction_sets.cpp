#include "backend/cpu/instruction_sets.hpp"

#include "core/base/error.hpp"

#if defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace minnow::impl::cpu {

namespace {

/// With the kernels of further instructions.
Microkernels extended(Microkernels microkernels, const char* name, const Narrow* narrow, const Integers* integers) {
    microkernels.name = name;
    if (narrow) microkernels.narrow = narrow;
    if (integers) microkernels.integers = integers;
    return microkernels;
}

}  // namespace

std::vector<const Microkernels*> availableMicrokernels() {
    std::vector<const Microkernels*> available;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw")) {
        static const Microkernels kVnni =
            extended(avx512::kMicrokernels, "avx512_vnni", nullptr, &avx512_vnni::kIntegers);
        static const Microkernels kBf16 = extended(kVnni, "avx512_bf16", &avx512_bf16::kNarrow, nullptr);
        if (__builtin_cpu_supports("avx512vnni")) {
            available.push_back(&kVnni);
            // The dot product of bfloat16 has twice the rate of fp32 on AMD's cores, and less than it on Intel's.
            if (__builtin_cpu_supports("avx512bf16"))
                available.insert(available.begin() + (__builtin_cpu_is("amd") ? 0 : 1), &kBf16);
        }
        available.push_back(&avx512::kMicrokernels);
    }
    // Every processor that has these two has F16C.
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) available.push_back(&avx2::kMicrokernels);
#elif defined(__aarch64__)
    static const Microkernels kFp16 = extended(baseline::kMicrokernels, "neon_fp16", &neon_fp16::kNarrow, nullptr);
    static const Microkernels kDot = extended(kFp16, "neon_dot", nullptr, &neon_dot::kIntegers);
    static const Microkernels kI8mm = extended(kFp16, "neon_i8mm", nullptr, &neon_i8mm::kIntegers);
    const bool hasHalves = (getauxval(AT_HWCAP) & HWCAP_ASIMDHP) != 0;
    const bool hasDot = hasHalves && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
    if (hasDot && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0) available.push_back(&kI8mm);
    if (hasDot) available.push_back(&kDot);
    if (hasHalves) available.push_back(&kFp16);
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
