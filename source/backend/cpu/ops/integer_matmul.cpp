// MatMul of int32 on the CPU, which is what a MatMulInteger becomes when its sums are too long to be exact in float32.

#include "backend/cpu/microkernels/indexing.hpp"
#include "backend/cpu/ops/creators.hpp"
#include "backend/cpu/output_epilogue.hpp"

namespace minnow::impl::cpu {
namespace {

class IntegerMatMulKernel final : public Kernel {
public:
    explicit IntegerMatMulKernel(const KernelContext& context)
        : Kernel(context, context.region.name("matmul_int32")), output_(context) {
        // Each output element gets the start of its row of a, and that of its column of b.
        const auto attach = [&](TensorView operand, int fromEnd) {
            operand.layout.shape.end()[-fromEnd] = 1;
            return output_.attach({operand.storage, operand.layout.broadcast(region_.output.layout.shape)});
        };
        a_ = attach(region_.inputs[0], 1);
        b_ = attach(region_.inputs[1], 2);
    }

    Work resize(const Bindings& bindings, int /*parts*/) override {
        output_.resize(bindings);
        const Layout& b = region_.inputs[1].layout;
        depth_ = b.shape.end()[-2].evaluate(bindings);
        bStride_ = b.strides.end()[-2].evaluate(bindings);
        blocks_ = RowBlocks(output_.rows().count(), output_.rows().innerLength(), kRows);
        return {blocks_.count() * divideUp(output_.columns(), kColumns),
                kDepth * kColumns + output_.scratch(kRows * kColumns)};
    }

    void run(int64_t task, Addresses addresses, float* scratch) const override {
        Block block = blocks_[task % blocks_.count()];
        block.column = task / blocks_.count() * kColumns;
        block.columns = std::min(kColumns, output_.columns() - block.column);
        const Matrix a = output_.matrix(a_, addresses, block);
        const Matrix b = output_.matrix(b_, addresses, block);
        const Matrix panel = Matrix::over(scratch, DataType::Int32, kColumns);
        const Matrix y = output_.results(addresses, block, scratch + kDepth * kColumns);
        for (int64_t r = 0; r < block.rows; ++r) std::fill_n(&y.at<int32_t>(r, 0), block.columns, 0);
        for (int64_t k = 0; k < depth_; k += kDepth) {
            const int64_t depth = std::min(kDepth, depth_ - k);
            for (int64_t r = 0; r < block.rows; ++r) {
                if (r == 0 || b.rowStride != 0) {
                    const Matrix own{b.from(r, 0).data, b.type, bStride_, b.columnStride};
                    convert(microkernels_, own.from(k, 0), panel, depth, block.columns);
                }
                microkernels_.indexing->addProducts(&a.at<uint32_t>(r, 0) + k, &panel.at<uint32_t>(0, 0), depth,
                                                    block.columns, &y.at<uint32_t>(r, 0));
            }
        }
        output_.finish(addresses, block, scratch + kDepth * kColumns);
    }

private:
    static constexpr int64_t kRows = 64;
    static constexpr int64_t kColumns = IndexingKernels::kPanelColumns;
    static constexpr int64_t kDepth = 128;

    Output output_;
    size_t a_ = 0;
    size_t b_ = 0;
    RowBlocks blocks_;
    int64_t depth_ = 0;
    int64_t bStride_ = 0;
};

std::unique_ptr<Kernel> createIntegerMatMul(const KernelContext& context) {
    return std::make_unique<IntegerMatMulKernel>(context);
}

}  // namespace

const Creator<Create> kIntegerMatMul{MatMul::kName, DataType::Int32, createIntegerMatMul};

}  // namespace minnow::impl::cpu
