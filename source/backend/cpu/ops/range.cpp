// Range on the CPU: y[i] = i.

#include <numeric>

#include "backend/cpu/ops/dense_kernel.hpp"

namespace minnow::impl::cpu {
namespace {

void range(const KernelContext& /*context*/, std::span<const DenseTensor> tensors, int64_t* /*spare*/) {
    auto* y = &tensors[0].elements.at<int64_t>(0, 0);
    std::iota(y, y + tensors[0].sizes[0], 0);
}

std::unique_ptr<Kernel> createRange(const KernelContext& context) { return createDenseKernel(context, "range", range); }

}  // namespace

const Creator<Create> kRange{Range::kName, std::nullopt, createRange};

}  // namespace minnow::impl::cpu
