// Conv on the CPU. createConv() chooses among the depthwise kernel, Winograd, the planar kernel, and the implicit GEMM
// of this file, which needs no im2col buffer and serves float and int8 alike.

#include <cstring>
#include <numeric>

#include "backend/cpu/gemm/gemm.hpp"
#include "backend/cpu/int8/keep_in_int8.hpp"
#include "backend/cpu/ops/conv_choice.hpp"
#include "backend/cpu/ops/conv_weights.hpp"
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
          depth_(region_.inputs[1].layout.shape[1].number()) {
        if (context.constantOf(region_.inputs[1])) return;
        const Layout& weights = region_.inputs[1].layout;
        const int64_t groups = std::get<Conv>(region_.op).groups;
        gemm_->setMatrix(depth_ * countOf(kernel3d(region_)), weights.shape[0].number() / groups, groups);
        computed_.emplace(context, implicitGemmWeights(weights), gemm_->panels());
    }

    Work resize(const Bindings& bindings, int parts) override {
        output_.resize(bindings);
        x_ = FeatureMap(context_, bindings);
        const auto& [deep, down, across] = std::tie(x_.deep, x_.down, x_.across);
        // The int8 GEMM cannot drop taps, since its zero-point correction uses the sum of all the weights.
        const Sizes firstTaps = readsInt8(region_) ? Sizes(3) : Sizes{deep.trim(), down.trim(), across.trim()};
        copiesBand_ = deep.leavesInput() || down.leavesInput() || across.leavesInput() ||
                      (gemm_->joinsTaps() && across.step != x_.channels);
        pixelStep_ = copiesBand_ ? x_.channels : across.step;
        rowStep_ = copiesBand_ ? across.span(across.output) * pixelStep_ : down.step;

        // A copied band must lie within one slice of the output. It has one layer for each slice of the kernel.
        const StridedLoop& rows = output_.rows();
        const int64_t innerLength =
            copiesBand_ ? std::gcd(rows.innerLength(), down.output * across.output) : rows.innerLength();
        gemm_->setRuns(runsOf(firstTaps));
        const int64_t tasks = gemm_->partition(rows.count(), innerLength, parts);
        const int64_t lines = divideUp(gemm_->blocks().tallest() - 1, across.output) + 1;
        layerStep_ = copiesBand_ ? down.span(std::min(lines, down.output)) * rowStep_ : deep.dilation * deep.step;
        // The layers' size depends on the tasks, which depend only on the runs' lengths.
        if (deep.kernel > 1) gemm_->setRuns(runsOf(firstTaps));

        const int64_t band = copiesBand_ ? deep.kernel * layerStep_ : 0;
        const Work work{tasks, gemm_->scratch(output_) + divideUp(bytesFor(type_, band), 4)};
        return computed_ ? computed_->withPacking(work, bindings, parts) : work;
    }

    void pack(int64_t task, Addresses addresses) const override {
        if (computed_) computed_->pack(task, addresses);
    }

    void run(int64_t index, Addresses addresses, float* scratch) const override {
        runTask(gemm_->task(index), addresses, scratch);
    }

    void runRows(Rows rows, Rows /*before*/, Addresses addresses, float* scratch) const override {
        gemm_->forEachTask(rows, [&](const Gemm::Task& task) { runTask(task, addresses, scratch); });
    }

    const RowKernel* byRows() const override { return computed_ ? nullptr : this; }
    const float* weights() const override { return gemm_->weights(); }
    Rows rowsRead(Rows rows) const override { return x_.rowsRead(rows); }
    int64_t grain() const override { return x_.across.output; }

private:
    /// Returns the runs of a window whose first tap has this index on each axis of the weights.
    std::vector<Gemm::KRun> runsOf(const Sizes& firstTaps) const {
        const Sizes kernel = kernel3d(region_);
        std::vector<Gemm::KRun> runs;
        for (int64_t line = 0; line < x_.deep.kernel * x_.down.kernel; ++line) {
            const int64_t kz = line / x_.down.kernel;
            const int64_t ky = line % x_.down.kernel;
            const int64_t tap = ((firstTaps[0] + kz) * kernel[1] + firstTaps[1] + ky) * kernel[2] + firstTaps[2];
            for (int64_t kx = 0; kx < x_.across.kernel; ++kx) {
                const int64_t offset =
                    kz * layerStep_ + ky * x_.down.dilation * rowStep_ + kx * x_.across.dilation * pixelStep_;
                if (kx > 0 && runs.back().offset + runs.back().length == offset) {
                    runs.back().length += depth_;
                } else {
                    runs.push_back({{offset, depth_}, (tap + kx) * depth_});
                }
            }
        }
        return runs;
    }

    void runTask(const Gemm::Task& task, Addresses addresses, float* scratch) const {
        FeatureMap::Position at = x_.positionOf(task.rows.row);
        Matrix x = Matrix::over(addresses.bytes[region_.inputs[0].storage], type_, x_.across.step);
        if (copiesBand_) {
            const Matrix band = Matrix::over(scratch + gemm_->scratch(output_), type_, pixelStep_);
            const int zeroByte =
                readsInt8(region_) ? static_cast<int>(quantParamsOf(region_.inputs[0], addresses).zeroPoint) : 0;
            for (int64_t kz = 0; kz < x_.deep.kernel; ++kz) {
                const std::optional<int64_t> slice = x_.sliceOffset(at, kz);
                copyBand(slice ? x.advanced(*slice) : Matrix{}, at, task.rows.rows, band.advanced(kz * layerStep_),
                         zeroByte);
            }
            x = band;
            at = {0, 0, 0, at.column};
        } else {
            x = x.advanced(x_.offset + x_.deep.start(0) * x_.deep.step + x_.down.start(0) * rowStep_ +
                           x_.across.start(0) * pixelStep_);
        }

        int64_t offsets[Gemm::kMaxRows];
        const int64_t step = x_.across.stride * pixelStep_;
        for (int64_t r = 0; r < task.rows.rows; at.column = 0) {
            const int64_t end = std::min(r + x_.across.output - at.column, task.rows.rows);
            int64_t offset = at.batch * x_.batchStep + at.slice * x_.deep.stride * x_.deep.step +
                             at.row * x_.down.stride * rowStep_ + at.column * step;
            for (; r < end; offset += step) offsets[r++] = offset;
            if (++at.row < x_.down.output) continue;
            at.row = 0;
            if (++at.slice < x_.deep.output) continue;
            at.slice = 0;
            ++at.batch;
        }
        gemm_->run(task, {x.data, offsets, depth_}, computed_ ? addresses.packed : weights(), output_, addresses,
                   scratch);
    }

    /// Copies into `band` what `pixels` outputs, from the one at `at` on, read of one slice and its padding. A slice in
    /// the padding has no data. A row of either matrix is one pixel.
    void copyBand(const Matrix& slice, const FeatureMap::Position& at, int64_t pixels, Matrix band,
                  int zeroByte) const {
        const int64_t pixelBytes = bytesFor(type_, pixelStep_);
        const FeatureMap::Axis& down = x_.down;
        const FeatureMap::Axis& across = x_.across;
        const int64_t lines = (at.column + pixels - 1) / across.output + 1;
        const int64_t lastColumns = at.column + pixels - (lines - 1) * across.output;
        for (int64_t r = 0; r < down.span(lines); ++r, band = band.advanced(rowStep_)) {
            if (r % down.dilation > (lines - 1) * down.stride) continue;  // No dilated tap reads this row.
            // The first and the last line of outputs may be partial, and so are the rows that they alone read.
            const int64_t first = lines == 1 || r < down.stride ? at.column * across.stride : 0;
            const int64_t end =
                std::max(first, across.span(lines == 1 || r >= down.span(lines - 1) ? lastColumns : across.output));
            const int64_t source = slice.data ? down.source(down.start(at.row) + r) : -1;
            const int64_t left = source >= 0 ? std::clamp(across.before, first, end) : end;
            const int64_t right = std::clamp(across.before + across.input, left, end);
            const auto copy = [&](int64_t column, int64_t to, int64_t count) {
                const Matrix from = slice.advanced(source * down.step).from(column, 0);
                // Floats avoid memcpy, which is slow for a few kilobytes on AMD's cores.
                if (across.step == pixelStep_ && type_ != DataType::Float32) {
                    std::memcpy(band.data + to * pixelBytes, from.data, count * pixelBytes);
                } else {
                    convert(microkernels_, from, band.from(to, 0), count, x_.channels);
                }
            };
            const auto pad = [&](int64_t from, int64_t to) {
                if (source < 0 || across.source(-1) < 0) {
                    std::memset(band.data + from * pixelBytes, zeroByte, (to - from) * pixelBytes);
                } else {
                    for (int64_t i = from; i < to; ++i) copy(across.source(i - across.before), i, 1);
                }
            };
            pad(first, left);
            if (left < right) copy(left - across.before, left, right - left);
            pad(right, end);
        }
    }

    Output output_;
    std::unique_ptr<Gemm> gemm_;
    std::optional<ConvWeights> computed_;  ///< The GEMM itself packs constant weights.
    DataType type_;                        ///< This is the type in which the input is stored.
    int64_t depth_;                        ///< Each group has this many input channels.
    FeatureMap x_;
    bool copiesBand_ = false;
    int64_t pixelStep_ = 0;
    int64_t rowStep_ = 0;
    int64_t layerStep_ = 0;  ///< The taps of successive slices of the kernel lie this far apart.
};

Refusal declines(const Graph& graph, const Node& node) {
    if (!isStatic(graph.values[node.inputs[1]].shape)) return "the weights' sizes are not fixed";
    return declineBeyond3d(graph, node);
}

std::unique_ptr<Kernel> createConv(const KernelContext& context) {
    if (suitsPlanar(context)) return createPlanar(context);
    if (isChannelwise(context.region)) return createChannelwise(context);
    if (const int64_t size = chooseWinograd(context).size; size > 0) return createWinograd(context, size);
    return std::make_unique<ConvKernel>(context, Gemm::create(context));
}

}  // namespace

const Creator<Create> kConv{Conv::kName, DataType::Float32, createConv, declines};

}  // namespace minnow::impl::cpu
