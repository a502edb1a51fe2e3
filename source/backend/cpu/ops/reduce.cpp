// Reduce (sum, mean, product, min, max, log-sum-exp) and ArgReduce (ArgMin, ArgMax) on the CPU. Both take a
// prologue, and can join a chain.

#include <algorithm>

#include <utility>

#include "backend/cpu/microkernels/indexing.hpp"
#include "backend/cpu/ops/creators.hpp"
#include "backend/cpu/prologue.hpp"
#include "core/ops/reduction.hpp"
#include "core/ops/reference/kernels.hpp"

namespace minnow::impl::cpu {

namespace {

/// The loop that both reductions share. It reads the input one chunk at a time, and accumulates it into a run of
/// adjacent results.
class ReductionKernel : public RowKernel {
public:
    ReductionKernel(const KernelContext& context, std::string_view family, const Reduce& op)
        : RowKernel(context, context.region.name(family)),
          x_(context, context.region.inputs[0]),
          axes_(op.axes),
          output_(context) {
        for (const TensorView& tensor : x_.tensors())
            attached_.push_back(output_.attach({tensor.storage, keptAxes(op, tensor.layout)}));
    }

    Work resize(const Bindings& bindings, int parts) final {
        output_.resizeFlat(bindings);
        std::vector<Layout> layouts;
        for (const TensorView& tensor : x_.tensors()) layouts.push_back(tensor.layout);
        Axes order = axes_;
        std::ranges::stable_sort(order, std::greater(),
                                 [&](int64_t axis) { return layouts[0].strides[axis].evaluate(bindings); });
        reduced_ = StridedLoop(layouts, order, bindings);
        const int64_t rows = output_.rows().count();
        width_ = std::min(roundUp(divideUp(output_.columns(), divideUp(parts, rows)), 16), kMaxRun);
        return {rows * divideUp(output_.columns(), width_),
                Evaluator::kSlot + std::max(output_.scratch(), x_.scratch())};
    }

    void run(int64_t task, Addresses addresses, float* scratch) const final {
        const int64_t across = divideUp(output_.columns(), width_);
        const int64_t column = task % across * width_;
        runBlock({task / across, 1, column, std::min(width_, output_.columns() - column)}, addresses, scratch);
    }

    void runRows(Rows rows, Rows /*before*/, Addresses addresses, float* scratch) const final {
        forEachRowBlock(rows, output_.columns(), kMaxRun, [&](const Block& run) {
            runBlock({run.row / output_.columns(), 1, run.row % output_.columns(), run.rows}, addresses, scratch);
        });
    }

protected:
    /// A run has at most this many results, and a chunk at most this many rows. Short partial sums keep the rounding
    /// error of a long axis small.
    static constexpr int64_t kMaxRun = 1024;

private:
    void runBlock(const Block& block, Addresses addresses, float* scratch) const {
        const Matrix results = Matrix::over(std::exchange(scratch, scratch + Evaluator::kSlot), x_.type());
        start(results, block.columns);
        // The prologue is evaluated along whichever axis is contiguous.
        const bool transposes = reduced_.stride(0) == 1 && !x_.isDirect();
        const int64_t height = transposes || x_.isDirect() ? kMaxRun : Evaluator::kChunk / block.columns;
        for (int64_t done = 0; done < reduced_.count();) {
            const int64_t rows = std::min(reduced_.innerLength() - done % reduced_.innerLength(), height);
            const int64_t width = transposes ? Evaluator::kChunk / rows : block.columns;
            for (int64_t c = 0; c < block.columns; c += width) {
                const int64_t columns = std::min(width, block.columns - c);
                const auto matrix = [&](int k) {
                    Matrix chunk =
                        output_.matrix(attached_[k], addresses, block).from(0, c).advanced(reduced_.offset(k, done));
                    chunk.rowStride = reduced_.stride(k);
                    return transposes ? chunk.transposed() : chunk;
                };
                const Matrix x = transposes ? x_.read(columns, rows, matrix, scratch).transposed()
                                            : x_.read(rows, columns, matrix, scratch);
                accumulate(x, done, rows, columns, results, c);
            }
            done += rows;
        }
        output_.finish(addresses, block, finish(results, block.columns, reduced_.count()), scratch);
    }

    /// Initializes `results`, which has room for two runs of 64-bit values.
    virtual void start(const Matrix& results, int64_t columns) const = 0;
    /// Accumulates `x` into the results from `column` on. Its first row is at position `first` of the reduced axes.
    virtual void accumulate(const Matrix& x, int64_t first, int64_t rows, int64_t columns, const Matrix& results,
                            int64_t column) const = 0;
    virtual Matrix finish(const Matrix& results, int64_t columns, int64_t count) const = 0;

    Prologue x_;
    Axes axes_;
    Output output_;
    std::vector<size_t> attached_;
    StridedLoop reduced_;
    int64_t width_ = 0;
};

class ReduceKernel final : public ReductionKernel {
public:
    ReduceKernel(const KernelContext& context, const Reduce& op)
        : ReductionKernel(context, formatted("reduce_{}", reductionOf(op.kind).name), op),
          op_(op),
          start_(reference::startOf(op.kind, region_.type)) {}

private:
    void start(const Matrix& results, int64_t columns) const override {
        convert(microkernels_, Matrix::over(start_.data(), region_.type, 0, 0), results, 1, columns);
    }

    void accumulate(const Matrix& x, int64_t /*first*/, int64_t rows, int64_t columns, const Matrix& results,
                    int64_t column) const override {
        const Reduction reduction = reductionOf(op_.kind);
        if (x.type == DataType::Float32) {
            return microkernels_.reduce(reduction.combine,
                                        {x.floats(), &results.at<float>(0, column), rows, columns, reduction.start});
        }
        for (int64_t r = 0; r < rows; ++r) {
            for (int64_t c = 0; c < columns; ++c) {
                auto& result = results.at<int64_t>(0, column + c);
                result = reference::applyToIntegers(reduction.combine, x.type, result, x.at<int64_t>(r, c));
            }
        }
    }

    Matrix finish(const Matrix& results, int64_t columns, int64_t count) const override {
        for (int64_t c = 0; op_.kind == Reduce::Kind::Mean && c < columns; ++c) {
            if (results.type == DataType::Float32) {
                results.at<float>(0, c) /= static_cast<float>(count);
            } else {
                results.at<int64_t>(0, c) =
                    reference::applyToIntegers(Function::Div, results.type, results.at<int64_t>(0, c), count);
            }
        }
        if (results.type == region_.type) return results;
        const Matrix converted = Matrix::over(&results.at<int64_t>(0, kMaxRun), region_.type);
        convert(microkernels_, results, converted, 1, columns);
        return converted;
    }

    const Reduce& op_;
    Tensor start_;
};

/// Keeps the best keys so far in the first run of `results`, and their indices in the second.
class ArgReduceKernel final : public ReductionKernel {
public:
    ArgReduceKernel(const KernelContext& context, const ArgReduce& op)
        : ReductionKernel(context, familyOf(op), {{}, {op.axis}}), op_(op) {}

private:
    void start(const Matrix& results, int64_t columns) const override {
        static_assert(kMaxRun <= ArgBlock::kMaxColumns);
        if (results.type == DataType::Float32) std::fill_n(&results.at<int32_t>(0, 0), columns, INT32_MIN);
    }

    void accumulate(const Matrix& x, int64_t first, int64_t rows, int64_t columns, const Matrix& results,
                    int64_t column) const override {
        int64_t* const indices = &results.at<int64_t>(0, kMaxRun + column);
        if (x.type == DataType::Float32) {
            return microkernels_.indexing->argReduce(
                {x.floats(), first, rows, columns, op_.largest, op_.last, &results.at<int32_t>(0, column), indices});
        }
        // With these bits flipped, the best integer is the largest unsigned number.
        const uint64_t flip = (x.type == DataType::Int64 ? uint64_t{1} << 63 : 0) ^ (op_.largest ? 0 : UINT64_MAX);
        for (int64_t r = 0; r < rows; ++r) {
            for (int64_t c = 0; c < columns; ++c) {
                auto& best = results.at<uint64_t>(0, column + c);
                const uint64_t key = x.at<uint64_t>(r, c) ^ flip;
                if (first + r > 0 && (op_.last ? key < best : key <= best)) continue;
                best = key;
                indices[c] = first + r;
            }
        }
    }

    Matrix finish(const Matrix& results, int64_t /*columns*/, int64_t /*count*/) const override {
        return Matrix::over(&results.at<int64_t>(0, kMaxRun), DataType::Int64);
    }

    const ArgReduce& op_;
};

template <class FamilyKernel, class Kind>
std::unique_ptr<Kernel> createReduction(const KernelContext& context) {
    return std::make_unique<FamilyKernel>(context, std::get<Kind>(context.region.op));
}

}  // namespace

const Creator<Create> kReduce{Reduce::kName, std::nullopt, createReduction<ReduceKernel, Reduce>};
const Creator<Create> kArgReduce{ArgReduce::kName, std::nullopt, createReduction<ArgReduceKernel, ArgReduce>};

}  // namespace minnow::impl::cpu
