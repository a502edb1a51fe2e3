// Range on the CPU: y[i] = i.

#include "backend/cpu/ops/chunked_kernel.hpp"

namespace minnow::impl::cpu {
namespace {

class RangeKernel final : public ChunkedKernel {
public:
    explicit RangeKernel(const KernelContext& context) : ChunkedKernel(context, "range") {}

private:
    // The list is one row, or else one column.
    void compute(const Block& block, Addresses /*addresses*/, Matrix y, float* /*scratch*/) const override {
        for (int64_t r = 0; r < block.rows; ++r) {
            for (int64_t c = 0; c < block.columns; ++c) y.at<int64_t>(r, c) = block.row + r + block.column + c;
        }
    }
};

std::unique_ptr<Kernel> createRange(const KernelContext& context) { return std::make_unique<RangeKernel>(context); }

}  // namespace

const Creator<Create> kRange{Range::kName, std::nullopt, createRange};

}  // namespace minnow::impl::cpu
