// Bucketize on the CPU: a branch-free binary search of each element among sorted boundaries.

#include <algorithm>

#include "backend/cpu/ops/creators.hpp"
#include "backend/cpu/prologue.hpp"

namespace minnow::impl::cpu {

namespace {

class BucketizeKernel final : public Kernel {
public:
    explicit BucketizeKernel(const KernelContext& context)
        : Kernel(context, context.region.name("bucketize")), x_(context, context.region.inputs[0]), output_(context) {
        for (const TensorView& tensor : x_.tensors()) attached_.push_back(output_.attach(tensor));
    }

    Work resize(const Bindings& bindings, int /*parts*/) override {
        output_.resizeFlat(bindings);
        const Layout& boundaries = region_.inputs[1].layout;
        count_ = boundaries.shape[0].evaluate(bindings);
        offset_ = boundaries.offset.evaluate(bindings);
        stride_ = boundaries.strides[0].evaluate(bindings);
        width_ = std::min(output_.columns(), Evaluator::kChunk);
        blocks_ = RowBlocks(output_.rows().count(), output_.rows().innerLength(), Evaluator::kChunk / width_);
        chunks_ = blocks_.count() * divideUp(output_.columns(), width_);
        // Each task converts all the boundaries, so it should search for at least as many elements.
        tasks_ = divideUp(chunks_, 4 + count_ / width_);
        return {tasks_, 2 * count_ + Evaluator::kSlot + std::max(output_.scratch(), x_.scratch())};
    }

    void run(int64_t task, Addresses addresses, float* scratch) const override {
        const Input& given = region_.inputs[1];
        const Matrix stored{addresses.bytes[given.storage], context_.schedule.typeOf(given), 0, stride_};
        const Matrix boundaries = Matrix::over(scratch, x_.type());
        convert(microkernels_, stored.advanced(offset_), boundaries, 1, count_);
        float* const rest = scratch + 2 * count_ + Evaluator::kSlot;
        const int64_t across = divideUp(output_.columns(), width_);
        for (int64_t chunk = partStart(chunks_, tasks_, task); chunk < partStart(chunks_, tasks_, task + 1); ++chunk) {
            Block block = blocks_[chunk / across];
            block.column = chunk % across * width_;
            block.columns = std::min(width_, output_.columns() - block.column);
            const Matrix x = x_.read(
                block.rows, block.columns, [&](int k) { return output_.matrix(attached_[k], addresses, block); }, rest);
            const Matrix y = Matrix::over(scratch + 2 * count_, DataType::Int32, block.columns);
            withHeldType(x.type, [&]<class T>(T /*type*/) { search(x, &boundaries.at<T>(0, 0), y, block); });
            output_.finish(addresses, block, y, rest);
        }
    }

private:
    /// All elements take each step of the search together, so that none branches or waits for its previous load.
    template <class T>
    void search(const Matrix x, const T* boundaries, const Matrix y, const Block& block) const {
        const bool right = std::get<Bucketize>(region_.op).right;
        std::fill_n(&y.at<int32_t>(0, 0), block.rows * block.columns, 0);
        for (auto left = static_cast<int32_t>(count_); left > 0; left /= 2) {
            const int32_t step = (left + 1) / 2;
            for (int64_t r = 0; r < block.rows; ++r) {
                for (int64_t c = 0; c < block.columns; ++c) {
                    auto& place = y.at<int32_t>(r, c);
                    const T boundary = boundaries[place + step - 1];
                    place +=
                        step * static_cast<int32_t>(!(right ? x.at<T>(r, c) < boundary : x.at<T>(r, c) <= boundary));
                }
            }
        }
    }

    Prologue x_;
    Output output_;
    std::vector<size_t> attached_;
    RowBlocks blocks_;
    int64_t count_ = 0;
    int64_t offset_ = 0;
    int64_t stride_ = 0;
    int64_t width_ = 0;
    int64_t chunks_ = 0;
    int64_t tasks_ = 0;
};

std::unique_ptr<Kernel> createBucketize(const KernelContext& context) {
    return std::make_unique<BucketizeKernel>(context);
}

}  // namespace

const Creator<Create> kBucketize{Bucketize::kName, std::nullopt, createBucketize};

}  // namespace minnow::impl::cpu
