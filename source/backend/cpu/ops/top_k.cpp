// TopK on the CPU, which gives the indices of each line's best elements. A NaN counts as the largest value, and ties go
// to the lower index.

#include <numeric>

#include "backend/cpu/ops/line_kernel.hpp"

namespace minnow::impl::cpu {
namespace {

class TopKKernel final : public LineKernel {
public:
    TopKKernel(const KernelContext& context, const TopK& op)
        : LineKernel(context, "top_k", op.axis), largest_(op.largest) {}

private:
    int64_t maxLines() const override { return std::clamp<int64_t>(Evaluator::kChunk / outputSize_, 1, 64); }
    /// The scratch has the bundle's results, one converted line, and the room that sorting it takes.
    int64_t ownScratch() const override {
        if (size_ > TopKLine::kMaxSize) throw Declined(region_, "the axis is too long");
        return 2 * (lines_ * outputSize_ + size_) + TopKLine::kScratchPerElement * (size_ + TopKLine::kSlack);
    }

    void runBundle(const Bundle& bundle, Addresses addresses, float* scratch) const override {
        const Matrix y = matrixAt(scratch, DataType::Int64, outputSize_, bundle.lines);
        const Matrix converted = Matrix::over(scratch + 2 * lines_ * outputSize_, heldType(bundle.x.type));
        float* const room = scratch + 2 * (lines_ * outputSize_ + size_);
        for (int64_t line = 0; line < bundle.lines; ++line) {
            Matrix x = bundle.x.from(0, line).transposed();
            if (x.type != converted.type) {
                convert(microkernels_, x, converted, 1, size_);
                x = converted;
            }
            if (x.type == DataType::Float32) {
                microkernels_.indexing->topK({x.floats().data, x.columnStride, static_cast<int32_t>(size_),
                                              static_cast<int32_t>(outputSize_), largest_, &y.at<int64_t>(0, line),
                                              y.rowStride, reinterpret_cast<int32_t*>(room)});
            } else {
                sortIntegers(x, y.from(0, line), reinterpret_cast<int64_t*>(room));
            }
        }
        finish(bundle, 0, outputSize_, y, addresses, scratch);
    }

    void sortIntegers(const Matrix x, const Matrix y, int64_t* order) const {
        // With these bits flipped, the best value is the smallest unsigned number.
        const uint64_t flip = (x.type == DataType::Int64 ? uint64_t{1} << 63 : 0) ^ (largest_ ? UINT64_MAX : 0);
        std::iota(order, order + size_, 0);
        std::partial_sort(order, order + outputSize_, order + size_, [&](int64_t a, int64_t b) {
            return std::pair(x.at<uint64_t>(0, a) ^ flip, a) < std::pair(x.at<uint64_t>(0, b) ^ flip, b);
        });
        for (int64_t i = 0; i < outputSize_; ++i) y.at<int64_t>(i, 0) = order[i];
    }

    bool largest_;
};

std::unique_ptr<Kernel> createTopK(const KernelContext& context) {
    return std::make_unique<TopKKernel>(context, std::get<TopK>(context.region.op));
}

}  // namespace

const Creator<Create> kTopK{TopK::kName, std::nullopt, createTopK};

}  // namespace minnow::impl::cpu
