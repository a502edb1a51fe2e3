// Scan on the CPU: the cumulative sum or product along one axis (CumSum, CumProd).

#include "backend/cpu/ops/line_kernel.hpp"

namespace minnow::impl::cpu {
namespace {

/// Takes a bundle chunk by chunk, with a running total of 64 bits for each line.
class ScanKernel final : public LineKernel {
public:
    ScanKernel(const KernelContext& context, const Scan& op)
        : LineKernel(context, op.multiplies ? "cumulative_product" : "cumulative_sum", op.axis), op_(op) {}

private:
    static constexpr int64_t kMaxLines = 512;
    /// This many floats hold a chunk and one more row, in any type.
    static constexpr int64_t kArea = Evaluator::kSlot + 2 * kMaxLines;

    int64_t maxLines() const override {
        return isDown_ ? std::clamp<int64_t>(Evaluator::kChunk / size_, 1, kMaxLines) : kMaxLines;
    }
    int64_t ownScratch() const override { return 2 * kMaxLines + 2 * kArea; }

    void runBundle(const Bundle& bundle, Addresses addresses, float* scratch) const override {
        const int64_t lines = bundle.lines;
        const DataType type = heldType(region_.type);
        auto* const reals = reinterpret_cast<double*>(scratch);
        auto* const integers = reinterpret_cast<uint64_t*>(scratch);
        if (type == DataType::Float32) {
            std::fill_n(reals, lines, op_.multiplies ? 1 : 0);
        } else {
            std::fill_n(integers, lines, op_.multiplies ? 1 : 0);
        }
        for (int64_t first = 0, height = Evaluator::kChunk / lines; first < size_; first += height) {
            const int64_t rows = std::min(height, size_ - first);
            const auto as = [&](DataType wanted, const Matrix& from) {
                if (from.type == wanted && (isDown_ ? from.rowStride : from.columnStride) == 1) return from;
                const Matrix to = matrixAt(scratch + 2 * kMaxLines, wanted, rows, lines);
                convertLines(from, to, rows, lines);
                return to;
            };
            const Matrix x = as(type, bundle.x.from(first, 0));
            // An exclusive scan starts one row early, with the totals before the chunk.
            const int64_t lag = op_.exclusive ? 1 : 0;
            const bool isFinal = !op_.exclusive && type == region_.type && region_.epilogue.steps.empty();
            const Matrix y = isFinal ? outputOf(bundle, first, addresses)
                                     : matrixAt(scratch + 2 * kMaxLines + kArea, type, rows + lag, lines);
            if (type == DataType::Float32) {
                for (int64_t c = 0; op_.exclusive && c < lines; ++c) y.at<float>(0, c) = static_cast<float>(reals[c]);
                microkernels_.indexing->scan({x.floats(), rows, lines, isDown_, op_.multiplies, reals,
                                              &y.at<float>(lag, 0), isDown_ ? y.columnStride : y.rowStride});
            } else {
                scanIntegers(x, rows, lines, integers, y);
            }
            // The result passes through the op's own type, so that it rounds or wraps as that type does.
            if (!isFinal) finish(bundle, first, rows, as(region_.type, y), addresses, scratch);
        }
    }

    void scanIntegers(const Matrix x, int64_t rows, int64_t lines, uint64_t* totals, const Matrix y) const {
        const auto [axis, multiplies, exclusive] = op_;
        for (int64_t c = 0; c < lines; ++c) {
            uint64_t total = totals[c];
            for (int64_t r = 0; r < rows; ++r) {
                const uint64_t next = multiplies ? total * x.at<uint64_t>(r, c) : total + x.at<uint64_t>(r, c);
                y.at<uint64_t>(r, c) = exclusive ? total : next;
                total = next;
            }
            totals[c] = total;
        }
    }

    const Scan& op_;
};

std::unique_ptr<Kernel> createScan(const KernelContext& context) {
    return std::make_unique<ScanKernel>(context, std::get<Scan>(context.region.op));
}

}  // namespace

const Creator<Create> kScan{Scan::kName, std::nullopt, createScan};

}  // namespace minnow::impl::cpu
