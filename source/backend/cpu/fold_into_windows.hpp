// The rewrite that folds copies into the Conv or Pool beside them: a reflect or edge Pad, and changes between NCHW and
// NHWC. Such tensors are then never stored. The executor applies it to each segment before it creates the kernels.

#pragma once

#include "backend/cpu/executor.hpp"

namespace minnow::impl::cpu {

/// Removes the regions that a neighbour's kernel makes needless. Returns the KernelContext::padMode of each that
/// remains.
std::vector<Pad::Mode> foldIntoWindows(Schedule& schedule, const Setup& setup, const Bindings& hints);

}  // namespace minnow::impl::cpu
