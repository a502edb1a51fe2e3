// The rotary position embedding (RoPE) on the CPU. A task turns a range of rows, each in one pass.

#include "backend/cpu/microkernels/attention.hpp"
#include "backend/cpu/ops/creators.hpp"
#include "backend/cpu/output_epilogue.hpp"

namespace minnow::impl::cpu {
namespace {

class RopeKernel final : public Kernel {
public:
    explicit RopeKernel(const KernelContext& context)
        : Kernel(context, context.region.name("rope")),
          output_(context),
          x_(output_.attach(region_.inputs[0])),
          cosines_(attachTable(region_.inputs[1])),
          sines_(attachTable(region_.inputs[2])) {}

    Work resize(const Bindings& bindings, int parts) override {
        output_.resize(bindings);
        entries_ = region_.inputs[1].layout.shape.back().evaluate(bindings);
        maxRows_ = divideUp(kBlockFloats, output_.columns());
        tasks_ = std::min<int64_t>(parts, divideUp(output_.rows().count(), maxRows_));
        tablesAt_ = output_.scratch(maxRows_ * output_.columns());
        return {tasks_, tablesAt_ + 2 * maxRows_ * entries_};
    }

    void run(int64_t task, Addresses addresses, float* scratch) const override {
        const auto& op = std::get<Rope>(region_.op);
        const int64_t count = output_.rows().count();
        const Rows rows{partStart(count, tasks_, task), partStart(count, tasks_, task + 1)};
        forEachRowBlock(rows, output_.rows().innerLength(), maxRows_, [&](Block block) {
            block.columns = output_.columns();
            // Returns a table's rows, which are first copied to `spare` unless they are contiguous.
            const auto table = [&](size_t tensor, float* spare) {
                const Matrix given = output_.matrix(tensor, addresses, block);
                if (given.columnStride == 1) return given.floats();
                const Matrix copy = Matrix::over(spare, DataType::Float32, entries_);
                convert(microkernels_, given, copy, block.rows, entries_);
                return copy.floats();
            };
            const Matrix y = output_.results(addresses, block, scratch);
            microkernels_.attention->rope({.x = output_.matrix(x_, addresses, block).floats(),
                                           .cosines = table(cosines_, scratch + tablesAt_),
                                           .sines = table(sines_, scratch + tablesAt_ + maxRows_ * entries_),
                                           .y = &y.at<float>(0, 0),
                                           .yStride = y.rowStride,
                                           .rows = block.rows,
                                           .columns = block.columns,
                                           .pairs = op.pairs,
                                           .interleaved = op.interleaved,
                                           .isPerPair = entries_ == op.pairs});
            output_.finish(addresses, block, scratch);
        });
    }

private:
    static constexpr int64_t kBlockFloats = 4096;

    size_t attachTable(const TensorView& table) {
        Shape shape = region_.output.layout.shape;
        shape.back() = table.layout.shape.back();
        return output_.attach({table.storage, table.layout.broadcast(shape)});
    }

    Output output_;
    size_t x_;
    size_t cosines_;
    size_t sines_;
    int64_t entries_ = 0;  ///< A row of a table has this many entries.
    int64_t maxRows_ = 1;
    int64_t tasks_ = 1;
    int64_t tablesAt_ = 0;
};

std::unique_ptr<Kernel> createRope(const KernelContext& context) { return std::make_unique<RopeKernel>(context); }

}  // namespace

const Creator<Create> kRope{Rope::kName, DataType::Float32, createRope};

}  // namespace minnow::impl::cpu
