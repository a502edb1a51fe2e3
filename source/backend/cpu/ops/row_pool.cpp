// Max and average pooling over few channels, with vectors along the row. It also pools an NCHW tensor in place, as a
// batch of maps with one channel. The microkernels are in simd/row_pool.cpp.

#include "backend/cpu/microkernels/conv.hpp"
#include "backend/cpu/ops/conv_choice.hpp"
#include "backend/cpu/ops/feature_map.hpp"
#include "backend/cpu/output_epilogue.hpp"

namespace minnow::impl::cpu {
namespace {

class RowPoolKernel final : public RowKernel {
public:
    explicit RowPoolKernel(const KernelContext& context)
        : RowKernel(context, context.region.name(formatted("{}_rows", familyOf(std::get<Pool>(context.region.op))))),
          kind_(std::get<Pool>(region_.op).kind),
          output_(context) {}

    Work resize(const Bindings& bindings, int parts) override {
        constexpr int64_t kBlockFloats = 2048;
        output_.resize(bindings);
        x_ = FeatureMap(context_, bindings);
        const auto& [down, across] = std::tie(x_.down, x_.across);
        lines_.clear();
        for (int64_t row = 0; row < down.output; ++row) {
            const int64_t skipped = down.tapsBefore(row, 0);
            lines_.push_back({(down.start(row) + skipped * down.dilation) * down.step,
                              down.tapsBefore(row, down.input) - skipped, down.counted(kind_, row)});
        }
        countedColumns_.clear();
        for (int64_t column = 0; isAverage(kind_) && column < across.output; ++column)
            countedColumns_.insert(countedColumns_.end(), x_.channels, across.counted(kind_, column));

        maxPixels_ = kBlockFloats / x_.channels;
        tasks_ = parts == 1 ? 1 : std::min<int64_t>(4 * parts, divideUp(output_.rows().count(), maxPixels_));
        outputScratch_ = output_.scratch(kBlockFloats);
        const int64_t length = across.span(std::min(maxPixels_, across.output)) * x_.channels;
        return {tasks_, outputScratch_ + 2 * length + 4 * microkernels_.lanes};
    }

    void run(int64_t task, Addresses addresses, float* scratch) const override {
        const int64_t pixels = output_.rows().count();
        runRows({partStart(pixels, tasks_, task), partStart(pixels, tasks_, task + 1)}, {}, addresses, scratch);
    }

    void runRows(Rows rows, Rows /*before*/, Addresses addresses, float* scratch) const override {
        const int64_t innerLength = output_.rows().innerLength();
        while (!rows.isEmpty()) {
            const FeatureMap::Position at = x_.positionOf(rows.first);
            const auto [lines, pixels] = x_.rectangleAt(
                at, std::min({rows.end - rows.first, maxPixels_, innerLength - rows.first % innerLength}));
            const Block block{rows.first, lines * pixels, 0, x_.channels};
            pool(addresses[region_.inputs[0].storage], at, lines, pixels, output_.results(addresses, block, scratch),
                 scratch + outputScratch_);
            output_.finish(addresses, block, scratch);
            rows.first += block.rows;
        }
    }

    Rows rowsRead(Rows rows) const override { return x_.rowsRead(rows); }
    int64_t grain() const override { return x_.across.output; }

private:
    void pool(const float* x, const FeatureMap::Position& at, int64_t lines, int64_t pixels, const Matrix& y,
              float* scratch) const {
        const auto& [deep, across] = std::tie(x_.deep, x_.across);
        const int64_t skipped = deep.tapsBefore(at.slice, 0);
        const int64_t left = across.start(at.column);
        const int64_t first = std::clamp<int64_t>(-left, 0, across.span(pixels));
        const int64_t end = std::clamp(across.input - left, first, across.span(pixels));
        (kind_ == Pool::Kind::Max ? microkernels_.conv->maxPoolLines : microkernels_.conv->sumPoolLines)({
            .x = x + x_.sliceOffset(at, skipped).value_or(0) + (left + first) * x_.channels,
            .slices = deep.tapsBefore(at.slice, deep.input) - skipped,
            .sliceStride = deep.dilation * deep.step,
            .lines = lines_.data() + at.row,
            .lineCount = lines,
            .rowStride = x_.down.dilation * x_.down.step,
            .length = across.span(pixels) * x_.channels,
            .first = first * x_.channels,
            .inside = (end - first) * x_.channels,
            .kernel = across.kernel,
            .stride = across.stride,
            .dilation = across.dilation,
            .pixels = pixels,
            .channels = x_.channels,
            .countedColumns = isAverage(kind_) ? countedColumns_.data() + at.column * x_.channels : nullptr,
            .countedSlices = deep.counted(kind_, at.slice),
            .y = &y.at<float>(0, 0),
            .yStride = y.rowStride,
            .scratch = scratch,
        });
    }

    Pool::Kind kind_;
    Output output_;
    FeatureMap x_;
    std::vector<PoolLines::Line> lines_;  ///< Each line of a slice of the output has one.
    std::vector<float> countedColumns_;
    int64_t maxPixels_ = 0;
    int64_t tasks_ = 0;
    int64_t outputScratch_ = 0;
};

}  // namespace

// The kernel takes a window at every column, so a large stride wastes what the wider vectors gain.
bool suitsRowPool(const KernelContext& context) {
    constexpr int64_t kMaxSpan = 1 << 16;
    const auto& [kind, kernel, window] = std::get<Pool>(context.region.op);
    const Layout x = asFeatureMap(context.region.inputs[0].layout, window);
    const Dim& channels = x.shape.back();
    return channels.isNumber() && x.strides.end()[-2] == channels &&
           channels.number() <= (context.microkernels.lanes - 1) / window.strides.back() &&
           kernel.back() * window.dilations.back() <= kMaxSpan;
}

std::unique_ptr<Kernel> createRowPool(const KernelContext& context) { return std::make_unique<RowPoolKernel>(context); }

}  // namespace minnow::impl::cpu
