// Conv on the CPU. createConv() chooses among the depthwise kernel, Winograd, and the implicit GEMM of this file, which
// needs no im2col buffer and serves float and int8 alike.

#include <cstring>
#include <numeric>

#include "backend/cpu/gemm/gemm.hpp"
#include "backend/cpu/int8/keep_in_int8.hpp"
#include "backend/cpu/ops/creators.hpp"
#include "backend/cpu/ops/feature_map.hpp"

namespace minnow::impl::cpu {
namespace {

/// Convolution as an implicit GEMM, whose rows are the windows, read in place. If windows reach into the padding, a
/// task first copies the band of input rows that it needs, with the padding round it, and reads the copy.
class ConvKernel final : public RowKernel {
public:
    ConvKernel(const KernelContext& context, std::unique_ptr<Gemm> gemm)
        : RowKernel(context, context.region.name("conv" + gemm->suffix())),
          output_(context, gemm->postOpKind()),
          gemm_(std::move(gemm)),
          type_(context.schedule.storages[region_.inputs[0].storage].type),
          depth_(region_.inputs[1].layout.shape[1].number()) {}

    Work resize(const Bindings& bindings, int parts) override {
        output_.resize(bindings);
        const Sizes kernel = kernelOf(region_.inputs[1].layout.shape);
        x_ = FeatureMap(region_, kernel, bindings);
        const auto& [down, across] = std::tie(x_.down, x_.across);
        // The int8 GEMM cannot drop taps, since its zero-point correction uses the sum of all the weights.
        const int64_t firstDown = readsInt8(region_) ? 0 : down.trim();
        const int64_t firstAcross = readsInt8(region_) ? 0 : across.trim();
        copiesBand_ = down.leavesInput() || across.leavesInput() || (gemm_->joinsTaps() && across.step != x_.channels);
        pixelStep_ = copiesBand_ ? x_.channels : across.step;
        rowStep_ = copiesBand_ ? across.span(across.output) * pixelStep_ : down.step;

        std::vector<Gemm::KRun> runs;
        for (int64_t ky = 0; ky < down.kernel; ++ky) {
            for (int64_t kx = 0; kx < across.kernel; ++kx) {
                const int64_t offset = ky * down.dilation * rowStep_ + kx * across.dilation * pixelStep_;
                if (kx > 0 && runs.back().offset + runs.back().length == offset) {
                    runs.back().length += depth_;
                } else {
                    runs.push_back({{offset, depth_}, ((firstDown + ky) * kernel.back() + firstAcross + kx) * depth_});
                }
            }
        }
        gemm_->setRuns(runs);

        // A copied band must lie within one feature map of the batch.
        const StridedLoop& rows = output_.rows();
        const int64_t innerLength =
            copiesBand_ ? std::gcd(rows.innerLength(), down.output * across.output) : rows.innerLength();
        const int64_t tasks = gemm_->partition(rows.count(), innerLength, parts);
        const int64_t lines = divideUp(gemm_->blocks().tallest() - 1, across.output) + 1;
        const int64_t band = copiesBand_ ? down.span(std::min(lines, down.output)) * rowStep_ : 0;
        return {tasks, gemm_->scratch(output_) + divideUp(bytesFor(type_, band), 4)};
    }

    void run(int64_t index, Addresses addresses, float* scratch) const override {
        runTask(gemm_->task(index), addresses, scratch);
    }

    void runRows(Rows rows, Rows /*before*/, Addresses addresses, float* scratch) const override {
        gemm_->forEachTask(rows, [&](const Gemm::Task& task) { runTask(task, addresses, scratch); });
    }

    const float* weights() const override { return gemm_->weights(); }
    Rows rowsRead(Rows rows) const override { return x_.rowsRead(rows); }
    int64_t grain() const override { return x_.across.output; }

private:
    void runTask(const Gemm::Task& task, Addresses addresses, float* scratch) const {
        const int64_t line = task.rows.row / x_.across.output;
        int64_t column = task.rows.row % x_.across.output;
        int64_t row = line % x_.down.output;
        Matrix x = Matrix::over(addresses.bytes[region_.inputs[0].storage], type_, x_.across.step)
                       .advanced(x_.offset + line / x_.down.output * x_.batchStep);
        if (copiesBand_) {
            const Matrix band = Matrix::over(scratch + gemm_->scratch(output_), type_, pixelStep_);
            copyBand(x, row, column, task.rows.rows, band,
                     readsInt8(region_) ? static_cast<int>(quantParamsOf(region_.inputs[0], addresses).zeroPoint) : 0);
            x = band;
            row = 0;
        } else {
            x = x.advanced(x_.down.start(0) * rowStep_ + x_.across.start(0) * pixelStep_);
        }

        int64_t offsets[Gemm::kMaxRows];
        const int64_t step = x_.across.stride * pixelStep_;
        for (int64_t r = 0, mapStart = 0; r < task.rows.rows; column = 0) {
            const int64_t end = std::min(r + x_.across.output - column, task.rows.rows);
            for (int64_t offset = mapStart + row * x_.down.stride * rowStep_ + column * step; r < end; offset += step)
                offsets[r++] = offset;
            if (++row < x_.down.output) continue;
            row = 0;
            mapStart += x_.batchStep;
        }
        gemm_->run(task, {x.data, offsets, depth_}, gemm_->weights(), output_, addresses, scratch);
    }

    /// Copies into `band` the input and padding that `pixels` outputs read, from the one at (row, column) on. A row of
    /// either matrix is one pixel.
    void copyBand(const Matrix& x, int64_t row, int64_t column, int64_t pixels, Matrix band, int zeroByte) const {
        const int64_t pixelBytes = bytesFor(type_, pixelStep_);
        const auto& [down, across] = std::tie(x_.down, x_.across);
        const int64_t lines = (column + pixels - 1) / across.output + 1;
        const int64_t first = lines == 1 ? column * across.stride : 0;
        const int64_t end = across.span(lines == 1 ? column + pixels : across.output);
        for (int64_t r = 0; r < down.span(lines); ++r, band = band.advanced(rowStep_)) {
            if (r % down.dilation > (lines - 1) * down.stride) continue;  // No dilated tap reads this row.
            const int64_t source = down.start(row) + r;
            const bool inside = source >= 0 && source < down.input;
            const int64_t left = inside ? std::clamp(across.before, first, end) : end;
            const int64_t right = std::clamp(across.before + across.input, left, end);
            std::memset(band.data + first * pixelBytes, zeroByte, (left - first) * pixelBytes);
            std::memset(band.data + right * pixelBytes, zeroByte, (end - right) * pixelBytes);
            if (left == right) continue;
            const Matrix from = x.advanced(source * down.step).from(left - across.before, 0);
            // Floats avoid memcpy, which is slow for a few kilobytes on AMD's cores.
            if (across.step == pixelStep_ && type_ != DataType::Float32) {
                std::memcpy(band.data + left * pixelBytes, from.data, (right - left) * pixelBytes);
            } else {
                convert(microkernels_, from, band.from(left, 0), right - left, x_.channels);
            }
        }
    }

    Output output_;
    std::unique_ptr<Gemm> gemm_;
    DataType type_;  ///< This is the type in which the input is stored.
    int64_t depth_;  ///< Each group has this many input channels.
    FeatureMap x_;
    bool copiesBand_ = false;
    int64_t pixelStep_ = 0;
    int64_t rowStep_ = 0;
};

Refusal declines(const Graph& graph, const Node& node) {
    if (!graph.values[node.inputs[1]].constant) return "the weights are not constant";
    return declineBeyond2d(graph, node);
}

std::unique_ptr<Kernel> createConv(const KernelContext& context) {
    const Shape& weights = context.region.inputs[1].layout.shape;
    if (weights[1] == 1 && weights[0] == std::get<Conv>(context.region.op).groups) return createChannelwise(context);
    if (auto winograd = createWinograd(context)) return winograd;
    return std::make_unique<ConvKernel>(context, Gemm::create(context));
}

}  // namespace

const Creator<Create> kConv{Conv::kName, DataType::Float32, createConv, declines};

}  // namespace minnow::impl::cpu
