#include "backend/cpu/instruction_sets.hpp"

#include "core/base/error.hpp"
#include "core/ops/built.hpp"

#if defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace minnow::impl::cpu {

namespace {

[[maybe_unused]] constexpr const Integers* ifBuilt(const Integers& integers) {
    return kHasIntegerKernels ? &integers : nullptr;
}

/// With the kernels of further instructions.
[[maybe_unused]] Microkernels extended(Microkernels microkernels, const char* name, const Narrow* narrow,
                                       const Integers* integers) {
    microkernels.name = name;
    if (narrow) microkernels.narrow = narrow;
    if (integers) microkernels.integers = integers;
    return microkernels;
}

#if defined(__aarch64__)
struct ArmFeatures {
    bool halves;
    bool dot;
    bool i8mm;
};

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

}  // namespace

std::vector<const Microkernels*> availableMicrokernels() {
    std::vector<const Microkernels*> available;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw")) {
        static const Microkernels kVnni =
            extended(avx512::kMicrokernels, "avx512_vnni", nullptr, ifBuilt(avx512_vnni::kIntegers));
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
    static const Microkernels kDot = extended(kFp16, "neon_dot", nullptr, ifBuilt(neon_dot::kIntegers));
    static const Microkernels kI8mm = extended(kFp16, "neon_i8mm", nullptr, ifBuilt(neon_i8mm::kIntegers));
    const ArmFeatures has = armFeatures();
    if (has.halves && has.dot && has.i8mm) available.push_back(&kI8mm);
    if (has.halves && has.dot) available.push_back(&kDot);
    if (has.halves) available.push_back(&kFp16);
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
