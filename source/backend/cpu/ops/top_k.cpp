// TopK on the CPU: a partial sort of each line, which gives the indices. A NaN counts as the largest value, and ties go
// to the lower index.

#include <cmath>
#include <numeric>

#include "backend/cpu/ops/dense_kernel.hpp"

namespace minnow::impl::cpu {
namespace {

void topK(const KernelContext& context, std::span<const DenseTensor> tensors, int64_t* order) {
    const auto& op = std::get<TopK>(context.region.op);
    const reference::Lines lines(tensors[0].sizes, op.axis);
    const reference::Lines kept(tensors[1].sizes, op.axis);
    withHeldType(tensors[0].elements.type, [&]<class T>(T /*type*/) {
        for (int64_t line = 0; line < lines.count(); ++line) {
            const T* x = &tensors[0].elements.at<T>(0, lines.at(line, 0));
            const auto isLess = [&](int64_t a, int64_t b) {
                return x[a * lines.inner] < x[b * lines.inner] ||
                       (std::isnan(x[b * lines.inner]) && !std::isnan(x[a * lines.inner]));
            };
            std::iota(order, order + lines.size, 0);
            std::partial_sort(order, order + kept.size, order + lines.size, [&](int64_t a, int64_t b) {
                return isLess(a, b) ? !op.largest : isLess(b, a) ? op.largest : a < b;
            });
            for (int64_t i = 0; i < kept.size; ++i) tensors[1].elements.at<int64_t>(0, kept.at(line, i)) = order[i];
        }
    });
}

std::unique_ptr<Kernel> createTopK(const KernelContext& context) { return createDenseKernel(context, "top_k", topK); }

}  // namespace

const Creator<Create> kTopK{TopK::kName, std::nullopt, createTopK};

}  // namespace minnow::impl::cpu
