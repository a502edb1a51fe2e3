// Elementwise, Reshape, Concat and constant Pad on the CPU. Each is a strided copy through a fused pointwise
// expression, so they share one kernel.

#include "backend/cpu/ops/creators.hpp"
#include "backend/cpu/table_copy.hpp"

namespace minnow::impl::cpu {
namespace {

constexpr int64_t kCopyChunk = 8192;

/// One input on its way to its place in the output. It goes in chunks: blocks of rows, which are tiles if a tensor is
/// transposed, or else by a table if the blocks would be tiny.
class CopyPart {
public:
    CopyPart(const KernelContext& context, const TensorView& x, const TensorView& y, const Expression& expression)
        : context_(context),
          x_(x),
          y_(y.layout),
          bare_(context, y, expression),
          inOrder_(bare_),
          input_(inOrder_.attach(x)) {}

    /// Returns the floats of scratch that it needs.
    int64_t resize(const Bindings& bindings, int64_t tasks) {
        inOrder_.resizeFlat(bindings);
        tiled_.reset();
        table_.reset();
        chunks_ = 0;
        const int64_t columns = inOrder_.columns();
        const int64_t elements = inOrder_.rows().count() * columns;
        if (elements == 0) return 0;
        for (size_t tensor = input_; tensor > 0 && !tiled_; --tensor) {
            if (std::abs(inOrder_.columnStride(tensor)) > 1) tiled_.emplace(inOrder_).followRowsOf(tensor);
        }
        if (elements >= TableCopy::kChunk / 2 && suitsTable(bindings)) {
            chunks_ = table_.emplace(context_, x_, y_, bindings).chunks();
            return bare_.scratchToWrite(TableCopy::kChunk);
        }
        // A tile has several rows, so that it uses whole cache lines of the tensors that it transposes.
        constexpr int64_t kTileRows = 64;
        const StridedLoop& rows = output().rows();
        const int64_t share = divideUp(elements, tasks);
        const int64_t chunk = roundUp(divideUp(share, divideUp(share, kCopyChunk)), 16);
        width_ = std::min(columns, tiled_ ? kCopyChunk / std::min(rows.innerLength(), kTileRows) / 16 * 16 : chunk);
        blocks_ =
            RowBlocks(rows.count(), rows.innerLength(), std::max(divideUp(chunk, width_), tiled_ ? kTileRows : 1));
        chunks_ = blocks_.count() * divideUp(columns, width_);
        return inOrder_.scratch();
    }

    int64_t chunks() const { return chunks_; }

    void run(int64_t chunk, Addresses addresses, float* scratch) const {
        if (table_) return table_->run(chunk, bare_, addresses, scratch);
        const int64_t across = divideUp(output().columns(), width_);
        Block block = blocks_[chunk / across];
        block.column = chunk % across * width_;
        block.columns = std::min(width_, output().columns() - block.column);
        output().finish(addresses, block, output().matrix(input_, addresses, block), scratch);
    }

    /// Writes the elements [first, end) in memory order.
    void runInOrder(int64_t first, int64_t end, Addresses addresses, float* scratch) const {
        inOrder_.forEachBlock(first, end, [&](const Block& block) {
            inOrder_.finish(addresses, block, inOrder_.matrix(input_, addresses, block), scratch);
        });
    }

private:
    const Output& output() const { return tiled_ ? *tiled_ : inOrder_; }

    /// Returns whether the input alone makes the blocks tiny, or their rows short and far apart.
    bool suitsTable(const Bindings& bindings) {
        const auto area = [](const Output& of) { return of.columns() * of.rows().innerLength(); };
        const bool isTiny = area(output()) < 256;
        if (!isTiny && (output().columns() >= 8 || output().rows().stride(input_) == 1)) return false;
        bare_.resizeFlat(bindings);
        const bool gains = isTiny ? area(bare_) >= 4 * area(output()) : bare_.columns() >= 8 * output().columns();
        return gains && lastOffsetOf(x_.layout, bindings);
    }

    const KernelContext context_;
    TensorView x_;
    Layout y_;
    Output bare_;  ///< The input is not attached to this one, and so does not shorten its rows.
    Output inOrder_;
    size_t input_;
    std::optional<Output> tiled_;
    std::optional<TableCopy> table_;
    RowBlocks blocks_;
    int64_t width_ = 0;
    int64_t chunks_ = 0;
};

/// Writes the output in one or more parts. Each part is one input, taken through its prologue and the epilogue.
class CopyKernel final : public RowKernel {
public:
    using RowKernel::RowKernel;

    /// Adds a part. Given the layout of the output or of an operand, see(layout) returns the view of it that has the
    /// input's shape.
    template <class See>
    void addPart(const Input& input, See see) {
        Expression epilogue = region_.epilogue;
        for (TensorView& operand : epilogue.operands) operand.layout = see(operand.layout);
        parts_.emplace_back(context_, input, TensorView{region_.output.storage, see(region_.output.layout)},
                            input.prologue.then(epilogue));
    }

    Work resize(const Bindings& bindings, int parts) override {
        rowLength_ = region_.innermost < 0 ? 1 : region_.output.layout.shape[region_.innermost].evaluate(bindings);
        const int64_t floats = product(region_.output.layout.shape).evaluate(bindings);
        tasks_ = floats <= kCopyChunk ? 1 : parts * std::clamp<int64_t>(floats / (4 * kCopyChunk * parts), 1, 4);
        turns_ = parts_.size() > 1 ? divideUp(floats, 4 * kCopyChunk * tasks_) : 1;
        int64_t scratch = 0;
        for (CopyPart& part : parts_) scratch = std::max(scratch, part.resize(bindings, tasks_));
        return {tasks_, scratch};
    }

    // A task takes the same share of each part, since its thread probably computed that share and has it in its cache.
    // The parts take turns, since they may share cache lines.
    void run(int64_t task, Addresses addresses, float* scratch) const override {
        for (int64_t turn = task * turns_; turn < (task + 1) * turns_; ++turn) {
            for (const CopyPart& part : parts_) {
                const int64_t end = partStart(part.chunks(), tasks_ * turns_, turn + 1);
                for (int64_t chunk = partStart(part.chunks(), tasks_ * turns_, turn); chunk < end; ++chunk)
                    part.run(chunk, addresses, scratch);
            }
        }
    }

    const RowKernel* byRows() const override { return parts_.size() == 1 ? this : nullptr; }

    void runRows(Rows rows, Rows /*before*/, Addresses addresses, float* scratch) const override {
        parts_[0].runInOrder(rows.first * rowLength_, rows.end * rowLength_, addresses, scratch);
    }

private:
    std::vector<CopyPart> parts_;
    int64_t rowLength_ = 1;
    int64_t tasks_ = 1;
    int64_t turns_ = 1;
};

std::unique_ptr<Kernel> createElementwise(const KernelContext& context) {
    auto kernel = std::make_unique<CopyKernel>(context, context.region.name("copy"));
    kernel->addPart(context.region.inputs[0], [](const Layout& layout) { return layout; });
    return kernel;
}

std::unique_ptr<Kernel> createReshape(const KernelContext& context) {
    const Input& x = context.region.inputs[0];
    auto kernel = std::make_unique<CopyKernel>(context, context.region.name("reshape"));
    kernel->addPart(x, [&](const Layout& y) {
        const std::optional<Layout> seen = y.reshaped(x.layout.shape);
        if (!seen) throw Declined(context.region, "the output cannot be seen in the input's shape");
        return *seen;
    });
    return kernel;
}

std::unique_ptr<Kernel> createConcat(const KernelContext& context) {
    const int64_t axis = std::get<Concat>(context.region.op).axis;
    auto kernel = std::make_unique<CopyKernel>(context, context.region.name("concat"));
    Dim start = 0;
    for (const Input& part : context.region.inputs) {
        const Dim& size = part.layout.shape[axis];
        kernel->addPart(part, [&](const Layout& layout) { return layout.sliced(axis, start, size); });
        start = start + size;
    }
    return kernel;
}

}  // namespace

// The input is one part. For each axis in turn, the fill is a slab at each end of what the earlier axes have left.
std::unique_ptr<Kernel> createFilledPad(const KernelContext& context) {
    const Region& region = context.region;
    const Shape& inner = region.inputs[0].layout.shape;
    auto kernel = std::make_unique<CopyKernel>(context, region.name("pad"));
    const auto cropped = [&](Layout layout, size_t axes) {
        for (size_t axis = 0; axis < axes; ++axis) layout = layout.sliced(axis, region.pads[axis], inner[axis]);
        return layout;
    };
    kernel->addPart(region.inputs[0], [&](const Layout& layout) { return cropped(layout, inner.size()); });
    for (size_t side = 0; side < region.pads.size(); ++side) {
        if (region.pads[side] == 0) continue;
        const size_t axis = side % inner.size();
        const Dim start = side == axis ? 0 : region.pads[axis] + inner[axis];
        const auto slab = [&](const Layout& layout) {
            return cropped(layout, axis).sliced(axis, start, region.pads[side]);
        };
        Input fill = region.inputs[1];
        fill.layout = {slab(region.output.layout).shape, std::vector<Dim>(inner.size()), fill.layout.offset};
        kernel->addPart(fill, slab);
    }
    return kernel;
}

const Creator<Create> kElementwise{Elementwise::kName, std::nullopt, createElementwise};
const Creator<Create> kReshape{Reshape::kName, std::nullopt, createReshape};
const Creator<Create> kConcat{Concat::kName, std::nullopt, createConcat};

}  // namespace minnow::impl::cpu
