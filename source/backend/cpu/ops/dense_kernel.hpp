// The kernel behind the sequential ops: Range, Scan, TopK and Scatter. It runs a plain function as one task, on dense
// (contiguous, row-major) tensors of float32, int64 or uint64, and first copies any input that is not in that form.

#pragma once

#include "backend/cpu/ops/creators.hpp"
#include "backend/cpu/prologue.hpp"
#include "core/ops/reference/kernels.hpp"

namespace minnow::impl::cpu {

struct DenseTensor {
    Matrix elements;
    const Sizes& sizes;
};

/// Computes an op. `tensors` has the inputs, and then the result. Except for a Scatter, `spare` is scratch with one
/// int64 for each element of the first tensor.
using DenseCompute = void(const KernelContext& context, std::span<const DenseTensor> tensors, int64_t* spare);

/// Creates a kernel that calls `compute`. If `inputs` is empty, it reads the region's own inputs.
std::unique_ptr<Kernel> createDenseKernel(const KernelContext& context, std::string_view family, DenseCompute* compute,
                                          std::vector<TensorView> inputs = {});

}  // namespace minnow::impl::cpu
