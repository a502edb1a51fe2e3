// Gather and Pad on the CPU, as copies through computed offsets. Gather also reads quantized tables, such as
// embeddings. A constant Pad that crops nothing is in elementwise_reshape_concat.cpp.

#include <cstring>

#include "backend/cpu/ops/creators.hpp"
#include "backend/cpu/output_epilogue.hpp"
#include "core/ops/reference/kernels.hpp"

namespace minnow::impl::cpu {
namespace {

/// Copies each output element from the input, at an offset that a subclass computes.
class IndexedCopyKernel : public Kernel {
public:
    /// `x` is the input's layout in the output's shape, with a stride of 0 on each axis that the subclass indexes.
    IndexedCopyKernel(const KernelContext& context, std::string_view family, const Layout& x)
        : Kernel(context, context.region.name(family)),
          output_(context),
          x_(output_.attach({context.region.inputs[0].storage, x})) {}

    Work resize(const Bindings& bindings, int /*parts*/) override {
        output_.resizeFlat(bindings);
        picksRows_ = std::ranges::all_of(picks_, [&](size_t pick) { return output_.columnStride(pick) == 0; });
        count_ = output_.rows().count() * output_.columns();
        return {divideUp(count_, kTaskElements), 3 * Evaluator::kSlot + output_.scratch()};
    }

    void run(int64_t task, Addresses addresses, float* scratch) const final {
        const int64_t end = std::min((task + 1) * kTaskElements, count_);
        for (int64_t first = task * kTaskElements; first < end; first += Evaluator::kChunk) {
            output_.forEachBlock(first, std::min(first + Evaluator::kChunk, end),
                                 [&](const Block& block) { runChunk(block, addresses, scratch); });
        }
    }

protected:
    /// An offset of this size marks an element that takes the fill value.
    static constexpr int64_t kOutside = int64_t{1} << 56;

    /// Adds each element's input offset to `offsets`, which has the block's shape. `slot` is scratch for as many int64.
    virtual void addPicks(const Block& block, Addresses addresses, int64_t* offsets, float* slot) const = 0;
    virtual const std::byte* fill(Addresses /*addresses*/) const { return nullptr; }

    Output output_;
    std::vector<size_t> picks_;  ///< The offsets depend on these attached tensors.

private:
    static constexpr int64_t kTaskElements = 8 * Evaluator::kChunk;

    static void unpack(const QuantizedWeights& quantized, int64_t first, int64_t step, int64_t count, float* to) {
        const int64_t run = step == 1 ? count : 1;
        for (int64_t i = 0; i < count; i += run) quantized.read(first + i * step, run, to + i);
    }

    void runChunk(const Block& block, Addresses addresses, float* scratch) const {
        const Block picked{block.row, block.rows, block.column, picksRows_ ? 1 : block.columns};
        auto* offsets = reinterpret_cast<int64_t*>(scratch);
        std::fill_n(offsets, picked.rows * picked.columns, 0);
        addPicks(picked, addresses, offsets, scratch + Evaluator::kSlot);
        const Matrix x = output_.matrix(x_, addresses, block);
        const Matrix y = Matrix::over(scratch + 2 * Evaluator::kSlot, x.type, block.columns);
        const std::byte* const outside = fill(addresses);
        const QuantizedWeights* quantized = context_.quantizedOf(region_.inputs[0]);
        withElementSize(bitsOf(x.type), [&](auto width) {
            const int64_t run = picksRows_ ? block.columns : 1;
            for (int64_t r = 0; r < picked.rows; ++r) {
                for (int64_t c = 0; c < picked.columns; ++c) {
                    const int64_t offset = offsets[r * picked.columns + c];
                    const bool isInside = offset < kOutside / 2;
                    const int64_t place = offset + r * x.rowStride + c * x.columnStride;
                    const int64_t step = isInside ? x.columnStride : 0;
                    if (quantized) {
                        unpack(*quantized, output_.offset(x_, block) + place, step, run, &y.at<float>(r, c));
                        continue;
                    }
                    const std::byte* from = isInside ? x.data + place * width : outside;
                    std::byte* to = y.data + (r * block.columns + c) * width;
                    if (step == 1 && run > 1) {
                        std::memcpy(to, from, run * width);
                    } else {
                        for (int64_t i = 0; i < run; ++i) std::memcpy(to + i * width, from + i * step * width, width);
                    }
                }
            }
        });
        output_.finish(addresses, block, y, scratch + 3 * Evaluator::kSlot);
    }

    size_t x_;
    bool picksRows_ = false;  ///< If true, one offset serves a whole row.
    int64_t count_ = 0;
};

class GatherKernel final : public IndexedCopyKernel {
public:
    GatherKernel(const KernelContext& context, int64_t axis)
        : IndexedCopyKernel(context, "gather",
                            context.region.inputs[0].layout.withAxesReplaced(
                                axis, std::ssize(context.region.inputs) - 1, context.region.output.layout.shape)),
          axis_(axis) {
        const size_t after = region_.inputs[0].layout.rank() - axis - (region_.inputs.size() - 1);
        for (TensorView index : std::span(region_.inputs).subspan(1)) {
            for (size_t i = 0; i < after; ++i) index.layout = index.layout.withAxis(std::ssize(index.layout.shape));
            picks_.push_back(output_.attach({index.storage, index.layout.broadcast(region_.output.layout.shape)}));
        }
    }

    Work resize(const Bindings& bindings, int parts) override {
        sizes_ = evaluate(region_.inputs[0].layout.shape, bindings);
        strides_ = evaluate(region_.inputs[0].layout.strides, bindings);
        return IndexedCopyKernel::resize(bindings, parts);
    }

private:
    void addPicks(const Block& block, Addresses addresses, int64_t* offsets, float* slot) const override {
        const Matrix indices = Matrix::over(slot, DataType::Int64, block.columns);
        for (size_t k = 0; k < picks_.size(); ++k) {
            convert(microkernels_, output_.matrix(picks_[k], addresses, block), indices, block.rows, block.columns);
            const int64_t size = sizes_[axis_ + k];
            const int64_t stride = strides_[axis_ + k];
            for (int64_t i = 0; i < block.rows * block.columns; ++i)
                offsets[i] += positionOf(region_, indices.at<int64_t>(0, i), size) * stride;
        }
    }

    int64_t axis_;
    Sizes sizes_;
    Sizes strides_;
};

Layout withoutPaddedAxes(const Region& region) {
    Layout x = region.inputs[0].layout;
    for (size_t axis = 0; axis < x.rank(); ++axis) {
        if (region.pads[axis] != 0 || region.pads[x.rank() + axis] != 0) x.strides[axis] = 0;
    }
    x.shape = region.output.layout.shape;
    return x;
}

/// Pads in any mode, by a table of input offsets for each padded axis.
class PadKernel final : public IndexedCopyKernel {
public:
    explicit PadKernel(const KernelContext& context)
        : IndexedCopyKernel(context, "pad", withoutPaddedAxes(context.region)) {
        const Shape& shape = context.region.output.layout.shape;
        for (size_t axis = 0; axis < shape.size(); ++axis) {
            if (context.region.pads[axis] == 0 && context.region.pads[shape.size() + axis] == 0) continue;
            Layout position{shape, std::vector<Dim>(shape.size())};
            position.strides[axis] = 1;
            picks_.push_back(output_.attach({-1, position}));
            tables_.push_back({axis, {}});
        }
    }

    Work resize(const Bindings& bindings, int parts) override {
        for (auto& [axis, offsets] : tables_) {
            const int64_t before = region_.pads[axis].evaluate(bindings);
            const int64_t size = region_.inputs[0].layout.shape[axis].evaluate(bindings);
            const int64_t stride = region_.inputs[0].layout.strides[axis].evaluate(bindings);
            offsets.resize(region_.output.layout.shape[axis].evaluate(bindings));
            for (int64_t i = 0; i < std::ssize(offsets); ++i) {
                const int64_t source = reference::padSource(std::get<Pad>(region_.op).mode, i - before, size);
                offsets[i] = source < 0 ? kOutside : source * stride;
            }
        }
        fillOffset_ = bytesFor(region_.type, region_.inputs[1].layout.offset.evaluate(bindings));
        return IndexedCopyKernel::resize(bindings, parts);
    }

private:
    void addPicks(const Block& block, Addresses /*addresses*/, int64_t* offsets, float* /*slot*/) const override {
        for (size_t k = 0; k < picks_.size(); ++k) {
            const Matrix table =
                Matrix::over(tables_[k].second.data() + output_.offset(picks_[k], block), DataType::Int64,
                             output_.rows().stride(picks_[k]), output_.columnStride(picks_[k]));
            for (int64_t r = 0; r < block.rows; ++r) {
                for (int64_t c = 0; c < block.columns; ++c) offsets[r * block.columns + c] += table.at<int64_t>(r, c);
            }
        }
    }

    const std::byte* fill(Addresses addresses) const override {
        return addresses.bytes[region_.inputs[1].storage] + fillOffset_;
    }

    std::vector<std::pair<size_t, Sizes>> tables_;
    int64_t fillOffset_ = 0;
};

std::unique_ptr<Kernel> createGather(const KernelContext& context) {
    return std::make_unique<GatherKernel>(context, std::get<Gather>(context.region.op).axis);
}

std::unique_ptr<Kernel> createPad(const KernelContext& context) {
    if (std::get<Pad>(context.region.op).mode == Pad::Mode::Fill &&
        std::ranges::all_of(context.region.pads, &Dim::isNonNegative))
        return createFilledPad(context);
    return std::make_unique<PadKernel>(context);
}

}  // namespace

const Creator<Create> kGather{Gather::kName, std::nullopt, createGather};
const Creator<Create> kPad{Pad::kName, std::nullopt, createPad};

}  // namespace minnow::impl::cpu
