// The kernel behind the ops whose steps depend on each other: Range, Scan, TopK and Scatter. It runs a plain function
// as one task, on dense tensors of the type that kernels hold, and first copies any input that is not dense.

#pragma once

#include "backend/cpu/ops/creators.hpp"
#include "core/ops/reference/kernels.hpp"

namespace minnow::impl::cpu {

struct DenseTensor {
    Matrix elements;
    const Sizes& sizes;
};

/// `tensors` has the inputs, then the result. Except in a Scatter, `spare` has an int64 for each element of the first.
using DenseCompute = void(const KernelContext& context, std::span<const DenseTensor> tensors, int64_t* spare);

/// With no `inputs`, the kernel reads the region's own.
std::unique_ptr<Kernel> createDenseKernel(const KernelContext& context, std::string_view family, DenseCompute* compute,
                                          std::vector<TensorView> inputs = {});

}  // namespace minnow::impl::cpu
