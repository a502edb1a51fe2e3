// Scan on the CPU: the cumulative sum or product along one axis (CumSum, CumProd).

#include <utility>

#include "backend/cpu/ops/dense_kernel.hpp"

namespace minnow::impl::cpu {
namespace {

/// Floats are accumulated in double, since a rounding error would reach all later elements.
void scan(const KernelContext& context, std::span<const DenseTensor> tensors, int64_t* spare) {
    const auto& op = std::get<Scan>(context.region.op);
    const auto [outer, size, inner] = reference::Lines(tensors[0].sizes, op.axis);
    const auto run = [&, outer = outer, size = size, inner = inner]<class T, class Total>(T /*type*/, Total* totals) {
        const T* x = &tensors[0].elements.at<T>(0, 0);
        T* y = &tensors[1].elements.at<T>(0, 0);
        for (int64_t line = 0; line < outer * size; ++line, x += inner, y += inner) {
            if (line % size == 0) std::fill_n(totals, inner, op.multiplies ? 1 : 0);
            for (int64_t i = 0; i < inner; ++i) {
                const Total before = std::exchange(totals[i], op.multiplies ? totals[i] * x[i] : totals[i] + x[i]);
                y[i] = static_cast<T>(op.exclusive ? before : totals[i]);
            }
        }
    };
    if (tensors[0].elements.type == DataType::Float32) return run(float{}, reinterpret_cast<double*>(spare));
    run(uint64_t{}, reinterpret_cast<uint64_t*>(spare));
}

std::unique_ptr<Kernel> createScan(const KernelContext& context) {
    const bool multiplies = std::get<Scan>(context.region.op).multiplies;
    return createDenseKernel(context, multiplies ? "cumulative_product" : "cumulative_sum", scan);
}

}  // namespace

const Creator<Create> kScan{Scan::kName, std::nullopt, createScan};

}  // namespace minnow::impl::cpu
