// PoolIndices on the CPU, for any number of spatial axes and any layout. For each row of the output, it compares the
// taps with the maxima from the last tap to the first, so that the first one that matches remains.

#include "backend/cpu/microkernels/indexing.hpp"
#include "backend/cpu/ops/creators.hpp"
#include "backend/cpu/output_epilogue.hpp"
#include "core/ops/window.hpp"

namespace minnow::impl::cpu {
namespace {

class PoolIndicesKernel final : public Kernel {
public:
    explicit PoolIndicesKernel(const KernelContext& context)
        : Kernel(context, context.region.name("pool_indices")),
          output_(context),
          maxima_(output_.attach(region_.inputs[1])) {}

    Work resize(const Bindings& bindings, int parts) override {
        output_.resize(bindings);
        const auto& op = std::get<PoolIndices>(region_.op);
        const Layout& x = region_.inputs[0].layout;
        const Sizes sizes = evaluate(x.shape, bindings);
        std::vector<WindowAxis> windows = slide(op.window, op.kernel, toShape(sizes));
        windows.insert(windows.begin(), {{sizes[0], sizes[0]}, {sizes[1], sizes[1]}});
        axes_.resize(sizes.size());
        total_ = 1;
        for (size_t i = sizes.size(); i-- > 0; total_ *= sizes[i]) {
            const WindowAxis& window = windows[i];
            axes_[i] = {sizes[i],      window.output.number(), window.before.number(),          window.kernel,
                        window.stride, window.dilation,        x.strides[i].evaluate(bindings), total_};
        }
        offset_ = x.offset.evaluate(bindings);
        const int64_t rows = std::min(Evaluator::kChunk / output_.columns(), divideUp(output_.rows().count(), parts));
        blocks_ = RowBlocks(output_.rows().count(), output_.rows().innerLength(), rows);
        return {blocks_.count(), output_.scratch(2 * blocks_.tallest() * output_.columns())};
    }

    void run(int64_t task, Addresses addresses, float* scratch) const override {
        Block block = blocks_[task];
        block.columns = output_.columns();
        const Matrix y = output_.results(addresses, block, scratch);
        const Matrix maxima = output_.matrix(maxima_, addresses, block);
        const Axis& inner = axes_[region_.innermost];
        for (int64_t r = 0; r < block.rows; ++r) {
            Position position{};
            for (int64_t i = std::ssize(axes_), rest = block.row + r; i-- > 0;) {
                if (i == region_.innermost) continue;
                position[i] = rest % axes_[i].outputs;
                rest /= axes_[i].outputs;
            }
            std::fill_n(&y.at<int64_t>(r, 0), block.columns, total_);
            markTaps(0, position, addresses[region_.inputs[0].storage], offset_,
                     {nullptr, inner.stride * inner.step, &maxima.at<float>(r, 0), maxima.columnStride, 0,
                      inner.stride * inner.indexStep, block.columns, &y.at<int64_t>(r, 0)});
        }
        output_.finish(addresses, block, scratch);
    }

private:
    using Position = std::array<int64_t, kMaxRank>;

    /// A WindowAxis in numbers. The batch and the channels are axes with windows of one tap.
    struct Axis {
        int64_t size;
        int64_t outputs;
        int64_t before;
        int64_t kernel;
        int64_t stride;
        int64_t dilation;
        int64_t step;       ///< This is the stride of x in memory.
        int64_t indexStep;  ///< This is its stride in row-major order.
    };

    /// Goes through the taps of the axes from `index` on that lie inside x for some window of the row.
    void markTaps(int64_t index, const Position& position, const float* x, int64_t offset, TapRow row) const {
        if (index == std::ssize(axes_)) {
            row.x = x + offset;
            return microkernels_.indexing->markMaxima(row);
        }
        const Axis& axis = axes_[index];
        const bool isInner = index == region_.innermost;
        const int64_t start = position[index] * axis.stride - axis.before;
        const int64_t lowest = isInner ? (1 - row.count) * axis.stride : 0;
        const int64_t room = axis.size - 1 - start;
        const int64_t last = room >= (axis.kernel - 1) * axis.dilation ? axis.kernel - 1 : room / axis.dilation;
        for (int64_t at = start + last * axis.dilation; room >= 0 && at >= std::max(start, lowest);
             at -= axis.dilation) {
            TapRow part = row;
            const int64_t skipped = at < 0 ? divideUp(-at, axis.stride) : 0;
            if (isInner) part.count = std::min(row.count, divideUp(axis.size - at, axis.stride)) - skipped;
            if (part.count <= 0) continue;
            const int64_t first = at + skipped * axis.stride;
            part.maxima += skipped * row.maximaStride;
            part.y += skipped;
            part.index += first * axis.indexStep;
            markTaps(index + 1, position, x, offset + first * axis.step, part);
        }
    }

    Output output_;
    size_t maxima_;
    std::vector<Axis> axes_;
    RowBlocks blocks_;
    int64_t offset_ = 0;
    int64_t total_ = 0;  ///< This is the number of elements of x, which is the index where no tap matches.
};

std::unique_ptr<Kernel> createPoolIndices(const KernelContext& context) {
    return std::make_unique<PoolIndicesKernel>(context);
}

Refusal declineOtherFloats(const Graph& graph, const Node& node) {
    return declineTypes(graph, node, [](DataType type) { return isFloat(type) && type != DataType::Float32; });
}

}  // namespace

const Creator<Create> kPoolIndices{PoolIndices::kName, std::nullopt, createPoolIndices, declineOtherFloats};

}  // namespace minnow::impl::cpu
