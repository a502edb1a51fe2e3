// Elementwise, Reshape, Concat and constant Pad on the CPU. Each is a strided copy through a fused pointwise
// expression, so they share one kernel.

#include "backend/cpu/ops/creators.hpp"
#include "backend/cpu/output_epilogue.hpp"

namespace minnow::impl::cpu {
namespace {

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
        Output output(context_, {region_.output.storage, see(region_.output.layout)}, input.prologue.then(epilogue));
        const size_t attached = output.attach(input);
        parts_.push_back({std::move(output), attached});
    }

    Work resize(const Bindings& bindings, int parts) override {
        constexpr int64_t kChunkFloats = 8192;
        rowLength_ = region_.innermost < 0 ? 1 : region_.output.layout.shape[region_.innermost].evaluate(bindings);
        const int64_t floats = product(region_.output.layout.shape).evaluate(bindings);
        tasks_ = floats <= kChunkFloats ? 1 : parts * std::clamp<int64_t>(floats / (4 * kChunkFloats * parts), 1, 4);
        int64_t scratch = 0;
        for (Part& part : parts_) {
            part.output.resizeFlat(bindings);
            scratch = std::max(scratch, part.output.scratch());
            part.chunks = 0;
            const StridedLoop& rows = part.output.rows();
            const int64_t columns = part.output.columns();
            if (rows.count() * columns == 0) continue;
            // A transpose takes several rows at once, so that it uses all of each cache line.
            const bool transposes = rows.stride(part.input) == 1;
            const int64_t share = divideUp(rows.count() * columns, tasks_);
            const int64_t chunk = roundUp(divideUp(share, divideUp(share, kChunkFloats)), 16);
            part.width = std::min(columns, transposes ? kChunkFloats / 16 : chunk);
            part.blocks = RowBlocks(rows.count(), rows.innerLength(), divideUp(chunk, part.width));
            part.chunks = part.blocks.count() * divideUp(columns, part.width);
        }
        return {tasks_, scratch};
    }

    // A task takes the same share of each part, since its thread probably computed that share and has it in its cache.
    void run(int64_t task, Addresses addresses, float* scratch) const override {
        for (const Part& part : parts_) {
            const int64_t end = partStart(part.chunks, tasks_, task + 1);
            for (int64_t chunk = partStart(part.chunks, tasks_, task); chunk < end; ++chunk) {
                const int64_t across = divideUp(part.output.columns(), part.width);
                Block block = part.blocks[chunk / across];
                block.column = chunk % across * part.width;
                block.columns = std::min(part.width, part.output.columns() - block.column);
                part.output.finish(addresses, block, part.output.matrix(part.input, addresses, block), scratch);
            }
        }
    }

    const RowKernel* byRows() const override { return parts_.size() == 1 ? this : nullptr; }

    void runRows(Rows rows, Rows /*before*/, Addresses addresses, float* scratch) const override {
        const Output& output = parts_[0].output;
        output.forEachBlock(rows.first * rowLength_, rows.end * rowLength_, [&](const Block& block) {
            output.finish(addresses, block, output.matrix(parts_[0].input, addresses, block), scratch);
        });
    }

private:
    struct Part {
        Output output;
        size_t input;
        RowBlocks blocks{};
        int64_t width = 0;
        int64_t chunks = 0;
    };
    std::vector<Part> parts_;
    int64_t rowLength_ = 1;
    int64_t tasks_ = 1;
};

std::unique_ptr<Kernel> createElementwise(const KernelContext& context) {
    auto kernel = std::make_unique<CopyKernel>(context, context.region.name("copy"));
    kernel->addPart(context.region.inputs[0], [](const Layout& layout) { return layout; });
    return kernel;
}

std::unique_ptr<Kernel> createReshape(const KernelContext& context) {
    const Input& x = context.region.inputs[0];
    auto kernel = std::make_unique<CopyKernel>(context, "reshape");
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
