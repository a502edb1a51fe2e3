// The GPU's Norm and Softmax, over any axes of any layout. The plain route takes one launch of passes.kernel, in which
// a workgroup has whole sets. routes/norm.cpp offers the two launches that share each set among workgroups.

#pragma once

#include "backend/gpu/codegen/kernel_spec.hpp"

namespace minnow::impl::gpu {

/// Returns how many workgroups should share each set of a Norm or Softmax, so that a few large sets fill the device.
int64_t normParts(const Region& region, const Hints& hints);
/// Adds the stages of a Norm or Softmax, whose input may have a prologue. With more than one part, there are two.
void addNorm(Stages& stages, const Region& region, int64_t parts);

}  // namespace minnow::impl::gpu
