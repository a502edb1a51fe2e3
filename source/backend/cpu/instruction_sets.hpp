#pragma once

#include <string_view>
#include <vector>

#include "backend/cpu/microkernels.hpp"

namespace minnow::impl::cpu {

/// The builds of the microkernels that this processor can run, the fastest first.
std::vector<const Microkernels*> availableMicrokernels();

/// The build with this name, or the fastest for an empty name.
const Microkernels& findMicrokernels(std::string_view name);

}  // namespace minnow::impl::cpu
