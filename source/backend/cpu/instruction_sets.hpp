// Runtime dispatch by CPU features: chooses among the builds of the microkernels (AVX-512 with VNNI or bf16, AVX2, NEON
// with fp16, dot product or i8mm, and the baseline).

#pragma once

#include <string_view>
#include <vector>

#include "backend/cpu/microkernels.hpp"

namespace minnow::impl::cpu {

/// Returns the builds of the microkernels that this processor can run, the fastest first.
std::vector<const Microkernels*> availableMicrokernels();

/// Returns the build with this name, or the fastest for an empty name. Throws if the processor cannot run it.
const Microkernels& findMicrokernels(std::string_view name);

}  // namespace minnow::impl::cpu
