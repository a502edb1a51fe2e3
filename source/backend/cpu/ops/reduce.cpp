// Reduce (sum, mean, product, min, max, log-sum-exp) and ArgReduce (ArgMin, ArgMax) on the CPU. Softmax and the norms
// are built from these kernels.

#include <algorithm>
#include <cmath>
#include <utility>

#include "backend/cpu/ops/creators.hpp"
#include "backend/cpu/prologue.hpp"
#include "core/base/integers.hpp"
#include "core/ops/reduction.hpp"
#include "core/ops/reference/kernels.hpp"

namespace minnow::impl::cpu {

namespace {

/// The loop that both reductions share. It reads the input one chunk at a time, and accumulates it into a run of
/// adjacent results.
class FoldKernel : public RowKernel {
public:
    FoldKernel(const KernelContext& context, std::string_view family, const Reduce& op)
        : RowKernel(context.region.name(family)),
          x_(context, context.region.inputs[0]),
          axes_(op.axes),
          output_(context) {
        for (const TensorView& tensor : x_.tensors())
            followed_.push_back(output_.follow({tensor.storage, keptAxes(op, tensor.layout)}));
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
        width_ = std::min(roundUp(divideUp(output_.columns(), divideUp(parts, rows)), 16), kLongest);
        return {rows * divideUp(output_.columns(), width_),
                Evaluator::kRoom + std::max(output_.scratch(), x_.scratch())};
    }

    void run(int64_t task, Addresses addresses, float* scratch) const final {
        const int64_t across = divideUp(output_.columns(), width_);
        const int64_t column = task % across * width_;
        runBlock({task / across, 1, column, std::min(width_, output_.columns() - column)}, addresses, scratch);
    }

    void runRows(Rows rows, Rows /*before*/, Addresses addresses, float* scratch) const final {
        forEachRowBlock(rows, output_.columns(), kLongest, [&](const Block& run) {
            runBlock({run.row / output_.columns(), 1, run.row % output_.columns(), run.rows}, addresses, scratch);
        });
    }

protected:
    /// A run has at most this many results, and a chunk at most this many rows. Short partial sums keep the rounding
    /// error of a long axis small.
    static constexpr int64_t kLongest = 1024;

private:
    void runBlock(const Block& block, Addresses addresses, float* scratch) const {
        const Matrix results = Matrix::over(std::exchange(scratch, scratch + Evaluator::kRoom), x_.type());
        start(results, block.columns);
        // The prologue is evaluated along whichever axis is contiguous.
        const bool turns = reduced_.stride(0) == 1 && !x_.isDirect();
        const int64_t height = turns || x_.isDirect() ? kLongest : Evaluator::kPiece / block.columns;
        for (int64_t done = 0; done < reduced_.count();) {
            const int64_t rows = std::min(reduced_.innerLength() - done % reduced_.innerLength(), height);
            const int64_t width = turns ? Evaluator::kPiece / rows : block.columns;
            for (int64_t c = 0; c < block.columns; c += width) {
                const int64_t columns = std::min(width, block.columns - c);
                const auto matrix = [&](int k) {
                    Matrix piece =
                        output_.matrix(followed_[k], addresses, block).from(0, c).advanced(reduced_.offset(k, done));
                    piece.rowStride = reduced_.stride(k);
                    return turns ? piece.transposed() : piece;
                };
                const Matrix x = turns ? x_.read(columns, rows, matrix, scratch).transposed()
                                       : x_.read(rows, columns, matrix, scratch);
                fold(x, done, rows, columns, results, c);
            }
            done += rows;
        }
        output_.finish(addresses, block, finish(results, block.columns, reduced_.count()), scratch);
    }

    /// Initializes `results`, which has room for two runs of 64-bit values.
    virtual void start(const Matrix& results, int64_t columns) const = 0;
    /// Accumulates `x` into the results from `column` on. Its first row is at position `first` of the reduced axes.
    virtual void fold(const Matrix& x, int64_t first, int64_t rows, int64_t columns, const Matrix& results,
                      int64_t column) const = 0;
    virtual Matrix finish(const Matrix& results, int64_t columns, int64_t count) const = 0;

    Prologue x_;
    Axes axes_;
    Output output_;
    std::vector<size_t> followed_;
    StridedLoop reduced_;
    int64_t width_ = 0;
};

class ReduceKernel final : public FoldKernel {
public:
    ReduceKernel(const KernelContext& context, const Reduce& op)
        : FoldKernel(context, formatted("reduce_{}", reductionOf(op.kind).name), op),
          microkernels_(context.microkernels),
          op_(op),
          type_(context.region.type),
          start_(reference::startOf(op.kind, type_)) {}

private:
    void start(const Matrix& results, int64_t columns) const override {
        convert(microkernels_, Matrix::over(start_.data(), type_, 0, 0), results, 1, columns);
    }

    void fold(const Matrix& x, int64_t /*first*/, int64_t rows, int64_t columns, const Matrix& results,
              int64_t column) const override {
        const Reduction reduction = reductionOf(op_.kind);
        if (x.type == DataType::Float32) {
            return microkernels_.fold(reduction.combine,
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
        if (results.type == type_) return results;
        const Matrix narrow = Matrix::over(&results.at<int64_t>(0, kLongest), type_);
        convert(microkernels_, results, narrow, 1, columns);
        return narrow;
    }

    const Microkernels& microkernels_;
    const Reduce& op_;
    DataType type_;
    Tensor start_;
};

/// Keeps the best values so far in the first run of `results`, and their indices in the second.
class ArgReduceKernel final : public FoldKernel {
public:
    ArgReduceKernel(const KernelContext& context, const ArgReduce& op)
        : FoldKernel(context, familyOf(op), {{}, {op.axis}}), op_(op) {}

private:
    void start(const Matrix& /*results*/, int64_t /*columns*/) const override {}

    void fold(const Matrix& x, int64_t first, int64_t rows, int64_t columns, const Matrix& results,
              int64_t column) const override {
        withHeldType(x.type, [&]<class T>(T /*type*/) {
            const auto beats = [largest = op_.largest](T a, T b) {
                return (largest ? b < a : a < b) || (std::isnan(a) && !std::isnan(b));
            };
            const auto take = [&, last = op_.last](int64_t r, int64_t c) {
                T& best = results.at<T>(0, column + c);
                const T value = x.at<T>(r, c);
                if (first + r > 0 && (last ? beats(best, value) : !beats(value, best))) return;
                best = value;
                results.at<int64_t>(0, kLongest + column + c) = first + r;
            };
            const bool down = x.rowStride == 1;
            for (int64_t i = 0; i < (down ? columns : rows); ++i) {
                for (int64_t j = 0; j < (down ? rows : columns); ++j) take(down ? j : i, down ? i : j);
            }
        });
    }

    Matrix finish(const Matrix& results, int64_t /*columns*/, int64_t /*count*/) const override {
        return Matrix::over(&results.at<int64_t>(0, kLongest), DataType::Int64);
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
