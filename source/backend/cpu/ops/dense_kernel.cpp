#include "backend/cpu/ops/dense_kernel.hpp"

namespace minnow::impl::cpu {
namespace {

class DenseKernel final : public Kernel {
public:
    DenseKernel(const KernelContext& context, std::string_view family, DenseCompute* compute,
                std::vector<TensorView> inputs)
        : Kernel(context, context.region.name(family)),
          compute_(compute),
          inputs_(std::move(inputs)),
          output_(context),
          result_(output_.attach({-1, Layout::dense(context.region.output.layout.shape)})) {}

    Work resize(const Bindings& bindings, int /*parts*/) override {
        output_.resizeFlat(bindings);
        copies_.clear();
        spare_ = output_.scratch();
        const auto add = [&](const TensorView& tensor, DataType type, bool isFinal) {
            const Layout& layout = tensor.layout;
            const StridedLoop loop({layout}, axesOf(layout.rank()), bindings);
            const bool isDense = loop.innerLength() == loop.count() && loop.stride(0) == 1;
            const bool staysPut = isFinal && isDense && type == heldType(type);
            copies_.push_back({loop, evaluate(layout.shape, bindings), tensor.storage, layout.offset.evaluate(bindings),
                               staysPut ? kNoCopy : spare_, heldType(type)});
            if (!staysPut) spare_ += 2 * divideUp(bytesFor(heldType(type), loop.count()), sizeof(int64_t));
        };
        for (const TensorView& input : inputs_) add(input, context_.schedule.typeOf(input), true);
        add(region_.output, region_.type, region_.epilogue.steps.empty());
        tensors_.reserve(copies_.size());
        const int64_t forCompute = isA<Scatter>(region_.op) ? 0 : copies_[0].loop.count();
        return {1,
                spare_ + 2 * std::max(forCompute, copies_.back().place == kNoCopy ? 0 : copies_.back().loop.count())};
    }

    void run(int64_t /*task*/, Addresses addresses, float* scratch) const override {
        tensors_.clear();
        for (const Copy& copy : copies_) {
            tensors_.push_back({copy.place == kNoCopy
                                    ? Matrix::over(addresses[copy.storage], copy.type).advanced(copy.offset)
                                    : Matrix::over(scratch + copy.place, copy.type),
                                copy.sizes});
        }
        for (size_t i = 0; i < inputs_.size(); ++i) {
            const StridedLoop& loop = copies_[i].loop;
            const Matrix x{addresses.bytes[inputs_[i].storage], context_.schedule.typeOf(inputs_[i]), 0,
                           loop.stride(0)};
            for (int64_t at = 0; copies_[i].place != kNoCopy && at < loop.count(); at += loop.innerLength())
                convert(microkernels_, x.advanced(copies_[i].offset + loop.offset(0, at)),
                        tensors_[i].elements.advanced(at), 1, loop.innerLength());
        }
        compute_(context_, tensors_, reinterpret_cast<int64_t*>(scratch + spare_));
        if (copies_.back().place == kNoCopy) return;
        // The result passes through the op's own type, so that it rounds or wraps as that type does.
        const int64_t count = copies_.back().loop.count();
        Matrix y = Matrix::over(scratch + spare_, region_.type, output_.rows().stride(result_), 1);
        convert(microkernels_, tensors_.back().elements, y, 1, count);
        y.columnStride = output_.columnStride(result_);
        output_.forEachBlock(0, count, [&](const Block& block) {
            output_.finish(addresses, block, y.advanced(output_.offset(result_, block)), scratch);
        });
    }

private:
    static constexpr int64_t kNoCopy = -1;

    struct Copy {
        StridedLoop loop;
        Sizes sizes;
        StorageId storage;
        int64_t offset;
        int64_t place;  ///< The copy starts at this offset in the scratch, or is kNoCopy.
        DataType type;
    };

    DenseCompute* compute_;
    std::vector<TensorView> inputs_;
    Output output_;
    size_t result_;
    std::vector<Copy> copies_;
    mutable std::vector<DenseTensor> tensors_;
    int64_t spare_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> createDenseKernel(const KernelContext& context, std::string_view family, DenseCompute* compute,
                                          std::vector<TensorView> inputs) {
    if (inputs.empty()) inputs.assign(context.region.inputs.begin(), context.region.inputs.end());
    return std::make_unique<DenseKernel>(context, family, compute, std::move(inputs));
}

}  // namespace minnow::impl::cpu
