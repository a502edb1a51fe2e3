// Scatter on the CPU. Each task owns a range of the result. It copies that range from the input, and then goes through
// the updates in their order and applies those that fall inside, so the result is the same on any number of threads.

#include <cstring>

#include "backend/cpu/ops/creators.hpp"
#include "backend/cpu/ops/picks.hpp"
#include "core/ops/reference/kernels.hpp"
#include "core/ops/shape_rules.hpp"
#include "core/schedule/layout_choice.hpp"

namespace minnow::impl::cpu {
namespace {

/// Returns the shape of what the indices pick, to which the updates are broadcast.
Shape shapeOfUpdates(const Region& region) {
    Shape picked;
    for (const Input& index : std::span(region.inputs).subspan(2)) picked = broadcastShapes(picked, index.layout.shape);
    const Shape& x = region.inputs[0].layout.shape;
    const auto axis = x.begin() + std::get<Scatter>(region.op).axis;
    picked.insert(picked.begin(), x.begin(), axis);
    picked.insert(picked.end(), axis + std::ssize(region.inputs) - 2, x.end());
    return picked;
}

class ScatterKernel final : public Kernel {
public:
    ScatterKernel(const KernelContext& context, const Scatter& op, const Shape& picked)
        : Kernel(context, context.region.name("scatter")),
          combine_(op.combine),
          output_(context),
          x_(output_.attach(region_.inputs[0])),
          space_(context, {-1, Layout::dense(picked)}, {}),
          updates_(space_.attach({region_.inputs[1].storage, region_.inputs[1].layout.broadcast(picked)})),
          picks_(context,
                 {-1,
                  isKvCache_ ? region_.output.layout : layoutAround(region_.output.layout.shape, region_.innermost, 1)},
                 op.axis, std::span(region_.inputs).subspan(2), picked, space_) {
        Axes order = axesOf(region_.output.layout.rank(), {region_.innermost});
        order.push_back(region_.innermost);
        isInPlace_ = isKvCache_ || (context.schedule.typeOf(region_.output) == region_.type &&
                                    region_.output.layout.selected(order).isDense());
    }

    Work resize(const Bindings& bindings, int parts) override {
        output_.resize(bindings);
        space_.resizeFlat(bindings);
        picks_.resize(bindings);
        count_ = isKvCache_ ? context_.schedule.storages[region_.output.storage].count.evaluate(bindings)
                            : output_.rows().count() * output_.columns();
        updateCount_ = space_.rows().count() * space_.columns();
        // Threads gain nothing if each has to test many single updates that may fall anywhere.
        const bool divides = picks_.picksRows() || picks_.reach() * parts < count_ || updateCount_ * 32 < count_;
        tasks_ = divides && !isKvCache_ ? std::min<int64_t>(parts, divideUp(count_, Evaluator::kChunk)) : 1;
        const int64_t toFinish = isInPlace_ && region_.epilogue.steps.empty() ? 0 : output_.scratch();
        return {tasks_, 2 * Evaluator::kSlot + toFinish + (isInPlace_ ? 0 : 2 * divideUp(count_, tasks_))};
    }

    void run(int64_t task, Addresses addresses, float* scratch) const override {
        Share share{{}, partStart(count_, tasks_, task), partStart(count_, tasks_, task + 1)};
        float* const rest = scratch + 2 * Evaluator::kSlot;
        share.y = isInPlace_ ? output_.matrix(0, addresses, {}).advanced(share.first)
                             : Matrix::over(rest + output_.scratch(), region_.type);
        share.y.rowStride = output_.columns();
        const auto at = [&](const Block& block) { return share.y.from(block.row, block.column - share.first); };
        output_.forEachBlock(share.first, isKvCache_ ? 0 : share.end, [&](const Block& block) {
            combine(Function::Identity, output_.matrix(x_, addresses, block), at(block), block.rows, block.columns);
        });
        for (int64_t first = 0; first < updateCount_; first += kUpdatesAtOnce) {
            space_.forEachBlock(first, std::min(first + kUpdatesAtOnce, updateCount_), [&](const Block& block) {
                if (tasks_ > 1 && misses(block, share)) return;
                picks_.forEachChunk(block, addresses, scratch, [&](const Block& chunk, const Matrix& offsets) {
                    const Matrix updates = space_.matrix(updates_, addresses, chunk);
                    updatesRuns() ? applyRuns(chunk, offsets, updates, share)
                                  : applyEach(chunk, offsets, updates, share);
                });
            });
        }
        if (isInPlace_ && region_.epilogue.steps.empty()) return;
        output_.forEachBlock(share.first, share.end,
                             [&](const Block& block) { output_.finish(addresses, block, at(block), rest); });
    }

private:
    static constexpr int64_t kUpdatesAtOnce = 8 * Evaluator::kChunk;

    /// A task's range of the result, in the order of the output's memory. `y` starts with the element `first`.
    struct Share {
        Matrix y;
        int64_t first;
        int64_t end;
    };

    /// Returns whether no update of the block can fall inside the share. No task misses a block that lies beyond the
    /// result, since that is an error to report.
    bool misses(const Block& block, const Share& share) const {
        const int64_t down = (block.rows - 1) * space_.rows().stride(picks_.base());
        const int64_t across = (block.columns - 1) * space_.columnStride(picks_.base());
        const int64_t start = space_.offset(picks_.base(), block);
        const int64_t low = start + std::min<int64_t>(down, 0) + std::min<int64_t>(across, 0);
        const int64_t high = start + std::max<int64_t>(down, 0) + std::max<int64_t>(across, 0) + picks_.reach();
        return high < share.first || (low >= share.end && low < count_);
    }

    /// Returns whether each row of updates goes to a contiguous run, and combine() can take it there.
    bool updatesRuns() const {
        const int64_t step = space_.columnStride(updates_);
        const bool hasLoop =
            combine_ == Function::Identity || (region_.type == DataType::Float32 && (step == 0 || step == 1));
        return hasLoop && picks_.picksRows() && space_.columnStride(picks_.base()) == 1 && space_.columns() > 3;
    }

    void applyRuns(const Block& chunk, const Matrix& offsets, const Matrix& updates, const Share& share) const {
        const int64_t start = space_.offset(picks_.base(), chunk) - share.first;
        const int64_t count = share.end - share.first;
        Matrix y = share.y;
        y.rowStride = space_.rows().stride(picks_.base());
        const int64_t corner = start + offsets.at<int64_t>(0, 0);
        const bool isRectangle = offsets.rowStride == 0 && y.rowStride >= chunk.columns;
        if (isRectangle && corner >= 0 && corner + (chunk.rows - 1) * y.rowStride + chunk.columns <= count)
            return combine(combine_, updates, y.advanced(corner), chunk.rows, chunk.columns);
        for (int64_t r = 0; r < chunk.rows; ++r) {
            const int64_t row = start + r * y.rowStride + offsets.at<int64_t>(r, 0);
            const int64_t skipped = std::max<int64_t>(-row, 0);
            const int64_t length = std::min(chunk.columns, count - row) - skipped;
            if (length > 0) combine(combine_, updates.from(r, skipped), y.advanced(row + skipped), 1, length);
        }
    }

    void applyEach(const Block& chunk, const Matrix& offsets, const Matrix& updates, const Share& share) const {
        const int64_t start = space_.offset(picks_.base(), chunk) - share.first;
        const int64_t rowStride = space_.rows().stride(picks_.base());
        const int64_t step = space_.columnStride(picks_.base());
        const int64_t count = share.end - share.first;
        const bool isFloat32 = region_.type == DataType::Float32;
        // Calls update(to, from) with the offsets of each element of the share and of its update.
        const auto forEach = [&](auto update) {
            const int64_t pickStep = offsets.columnStride;
            const int64_t updateStep = updates.columnStride;
            for (int64_t r = 0; r < chunk.rows; ++r) {
                const int64_t* pick = &offsets.at<int64_t>(r, 0);
                int64_t base = start + r * rowStride;
                int64_t from = r * updates.rowStride;
                for (int64_t left = chunk.columns; left > 0;
                     --left, pick += pickStep, base += step, from += updateStep) {
                    if (static_cast<uint64_t>(base + *pick) < static_cast<uint64_t>(count)) update(base + *pick, from);
                }
            }
        };
        std::byte* const y = share.y.data;
        const std::byte* const x = updates.data;
        const DataType type = region_.type;
        if (combine_ == Function::Identity) {
            withElementSize(bitsOf(type), [&](auto width) {
                forEach([=](int64_t to, int64_t from) { std::memcpy(y + to * width, x + from * width, width); });
            });
        } else if (isFloat32 && combine_ == Function::Add) {
            forEach([=](int64_t to, int64_t from) {
                reinterpret_cast<float*>(y)[to] += reinterpret_cast<const float*>(x)[from];
            });
        } else if (isFloat(type)) {
            forEach([&](int64_t to, int64_t from) {
                storeReal(type, y, to,
                          reference::applyToReals(combine_, loadReal(type, y, to), loadReal(type, x, from)));
            });
        } else {
            forEach([&](int64_t to, int64_t from) {
                storeInteger(
                    type, y, to,
                    reference::applyToIntegers(combine_, type, loadInteger(type, y, to), loadInteger(type, x, from)));
            });
        }
    }

    /// Combines a matrix of the result with one of updates. Only Identity takes any type and any strides.
    void combine(Function function, const Matrix& updates, const Matrix& y, int64_t rows, int64_t columns) const {
        if (function != Function::Identity)
            return microkernels_.map(function,
                                     {{y.floats(), updates.floats()}, &y.at<float>(0, 0), y.rowStride, rows, columns});
        if (updates.columnStride != 1 || (rows > 1 && (updates.rowStride != columns || y.rowStride != columns)))
            return convert(microkernels_, updates, y, rows, columns);
        std::memcpy(y.data, updates.data, bytesFor(y.type, rows * columns));
    }

    Function combine_;
    /// If set, the output is the input, in a buffer with spare capacity. One task writes the updates, and copies
    /// nothing.
    const bool isKvCache_ = region_.inputs[0].storage == region_.output.storage &&
                            context_.schedule.storages[region_.output.storage].persists;
    Output output_;
    size_t x_;
    /// This has the shape of the updates. It only addresses them and the indices, and is never written.
    Output space_;
    size_t updates_;
    Picks picks_;
    bool isInPlace_ = false;  ///< If set, the result is made in the output, and otherwise in the scratch.
    int64_t count_ = 0;
    int64_t updateCount_ = 0;
    int64_t tasks_ = 1;
};

std::unique_ptr<Kernel> createScatter(const KernelContext& context) {
    return std::make_unique<ScatterKernel>(context, std::get<Scatter>(context.region.op),
                                           shapeOfUpdates(context.region));
}

}  // namespace

const Creator<Create> kScatter{Scatter::kName, std::nullopt, createScatter};

}  // namespace minnow::impl::cpu
