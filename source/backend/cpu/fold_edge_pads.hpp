// The rewrite that folds a reflect or edge Pad into the Conv that reads it, so that the padded tensor is never stored.
// A Conv's own attributes can only pad with zeros, so the executor applies this to each segment's schedule.

#pragma once

#include "core/schedule/schedule.hpp"

namespace minnow::impl::cpu {

/// Removes such Pads, and gives their amounts to the Convs' windows. Returns the KernelContext::padMode of each region
/// that remains.
std::vector<Pad::Mode> foldEdgePads(Schedule& schedule);

}  // namespace minnow::impl::cpu
