// Depthwise convolution, max pooling and average pooling on the CPU, in float and int8. This file packs the weights and
// divides the work. The microkernels are in simd/depthwise_and_pool.cpp, simd/int8/depthwise.cpp and
// simd/int8_pointwise_and_pool.cpp.

#include <numeric>

#include "backend/cpu/int8/int8_panel.hpp"
#include "backend/cpu/int8/keep_in_int8.hpp"
#include "backend/cpu/microkernels/conv.hpp"
#include "backend/cpu/ops/conv_choice.hpp"
#include "backend/cpu/ops/conv_weights.hpp"
#include "backend/cpu/ops/creators.hpp"
#include "backend/cpu/ops/feature_map.hpp"
#include "backend/cpu/output_epilogue.hpp"

namespace minnow::impl::cpu {
namespace {

/// Slides a window over each channel separately, one output row at a time. A subclass calls the microkernel.
class ChannelwiseKernel : public RowKernel {
public:
    ChannelwiseKernel(const KernelContext& context, std::string_view suffix, Output::PostOpKind postOpKind)
        : RowKernel(context,
                    context.region.name(formatted(
                        "{}{}", poolOf(context.region) ? familyOf(*poolOf(context.region)) : "depthwise", suffix))),
          kernel_(kernel3d(region_)),
          output_(context, averages() ? Output::PostOpKind::None : postOpKind) {}

    Work resize(const Bindings& bindings, int parts) override {
        constexpr int64_t kTaskFloats = 16 * 1024;
        output_.resize(bindings);
        x_ = FeatureMap(context_, bindings);
        const int64_t innerLength = std::gcd(output_.rows().innerLength(), x_.across.output);
        lines_ =
            RowBlocks(output_.rows().count(), innerLength, std::max<int64_t>(kTaskFloats / output_.columns(), 224));
        const int64_t floats = output_.rows().count() * output_.columns();
        tasks_ = std::min(lines_.count(), roundUp(divideUp(floats, kTaskFloats), parts));
        outputScratch_ = output_.scratch(lines_.tallest() * output_.columns());
        return {tasks_, outputScratch_};
    }

    void run(int64_t task, Addresses addresses, float* scratch) const final {
        const Block last = lines_[partStart(lines_.count(), tasks_, task + 1) - 1];
        runRows({lines_[partStart(lines_.count(), tasks_, task)].row, last.row + last.rows}, {}, addresses, scratch);
    }

    void runRows(Rows rows, Rows /*before*/, Addresses addresses, float* scratch) const final {
        forEachRowBlock(rows, lines_.innerLength(), lines_.tallest(), [&](Block block) {
            block.columns = output_.columns();
            const Line line{x_.positionOf(block.row), block.rows, output_.results(addresses, block, scratch),
                            output_.postOps(addresses, block)};
            runLine(line, addresses, scratch + outputScratch_);
            if (averages()) divideSums(line);
            output_.finish(addresses, block, scratch);
        });
    }

    Rows rowsRead(Rows rows) const final { return x_.rowsRead(rows); }
    int64_t grain() const final { return x_.across.output; }

protected:
    /// Consecutive pixels of one output row.
    struct Line {
        FeatureMap::Position at;
        int64_t pixels;
        Matrix y;
        PostOps postOps;
    };

    static const Pool* poolOf(const Region& region) { return std::get_if<Pool>(&region.op); }
    bool isPool(Pool::Kind kind) const { return poolOf(region_) && poolOf(region_)->kind == kind; }
    int64_t longestLine() const { return lines_.tallest(); }
    /// `scratch` is what the subclass has added to the scratch of resize().
    virtual void runLine(const Line& line, Addresses addresses, float* scratch) const = 0;

    Sizes kernel_;
    FeatureMap x_;
    const float* weights_ = nullptr;  ///< Only constant weights are here.

private:
    bool averages() const { return poolOf(region_) && isAverage(poolOf(region_)->kind); }

    void divideSums(const Line& line) const {
        const Pool::Kind kind = poolOf(region_)->kind;
        const FeatureMap::Axis& across = x_.across;
        const float rows = x_.deep.counted(kind, line.at.slice) * x_.down.counted(kind, line.at.row);
        for (int64_t pixel = 0; pixel < line.pixels;) {
            // All the windows that lie inside the input have the same divisor.
            const int64_t start = across.start(line.at.column + pixel);
            const int64_t room = start < 0 ? 0 : across.input - start - across.span(1);
            const int64_t run = std::clamp<int64_t>(room / across.stride + 1, 1, line.pixels - pixel);
            const float taps = rows * across.counted(kind, line.at.column + pixel);
            float* y = &line.y.at<float>(pixel, 0);
            microkernels_.map(Function::Div,
                              {{{y, line.y.rowStride, 1}, {&taps}}, y, line.y.rowStride, run, x_.channels});
            pixel += run;
        }
    }

    Output output_;
    RowBlocks lines_;
    int64_t tasks_ = 0;
    int64_t outputScratch_ = 0;
};

class FloatChannelwise final : public ChannelwiseKernel {
public:
    explicit FloatChannelwise(const KernelContext& context)
        : ChannelwiseKernel(context, "", Output::PostOpKind::Floats) {
        if (poolOf(region_)) return;
        const Layout& weights = region_.inputs[1].layout;
        panels_.emplace(context, implicitGemmWeights(weights),
                        cutIntoPanels(microkernels_.lanes, 1, weights.shape[0].number()));
        weights_ = panels_->packOnce("depthwise");
    }

    Work resize(const Bindings& bindings, int parts) override {
        Work work = ChannelwiseKernel::resize(bindings, parts);
        if (panels_) return panels_->withPacking(work, bindings, parts);
        const int64_t columns = std::min(x_.across.span(longestLine()), x_.across.input);
        // These are the taps for each output, in one pass and in two.
        const double rows = static_cast<double>(x_.deep.kernel) * static_cast<double>(x_.down.kernel);
        const auto width = static_cast<double>(x_.across.kernel);
        isSeparated_ =
            rows * width >= 2 * (rows * static_cast<double>(columns) / static_cast<double>(longestLine()) + width);
        if (isSeparated_) work.scratch += columns * x_.channels;
        return work;
    }

    void pack(int64_t task, Addresses addresses) const override {
        if (panels_) panels_->pack(task, addresses);
    }

    const RowKernel* byRows() const override { return panels_ && !weights_ ? nullptr : this; }

private:
    void runLine(const Line& line, Addresses addresses, float* scratch) const override {
        const auto& [deep, down, across] = std::tie(x_.deep, x_.down, x_.across);
        const int64_t firstSlice = deep.tapsBefore(line.at.slice, 0);
        const int64_t firstRow = down.tapsBefore(line.at.row, 0);
        const int64_t top = down.start(line.at.row) + firstRow * down.dilation;
        const float* weights = weights_ ? weights_ : addresses.packed;
        const int64_t rowWeights = across.kernel * microkernels_.lanes;
        const WindowRow row{
            .x = addresses[region_.inputs[0].storage] + x_.sliceOffset(line.at, firstSlice).value_or(0) +
                 top * down.step,
            .slices = deep.tapsBefore(line.at.slice, deep.input) - firstSlice,
            .sliceStride = deep.dilation * deep.step,
            .rows = down.tapsBefore(line.at.row, down.input) - firstRow,
            .rowStride = down.dilation * down.step,
            .width = across.input,
            .pixelStride = across.step,
            .left = across.start(line.at.column),
            .kernel = across.kernel,
            .stride = across.stride,
            .dilation = across.dilation,
            .weights = panels_ ? weights + (firstSlice * down.kernel + firstRow) * rowWeights : nullptr,
            .weightStride = panels_ ? deep.kernel * down.kernel * rowWeights : 0,
            .kernelRows = down.kernel,
            .y = &line.y.at<float>(0, 0),
            .yStride = line.y.rowStride,
            .pixels = line.pixels,
            .channels = x_.channels,
            .postOps = line.postOps,
        };
        const ConvKernels& kernels = *microkernels_.conv;
        if (panels_) return kernels.depthwise(row);
        const auto pool = isPool(Pool::Kind::Max) ? kernels.maxPool : kernels.sumPool;
        if (!isSeparated_) return pool(row);

        const int64_t first = std::clamp<int64_t>(row.left, 0, row.width);
        WindowRow vertical = row;
        vertical.left = first;
        vertical.kernel = vertical.stride = vertical.dilation = 1;
        vertical.y = scratch;
        vertical.yStride = row.channels;
        vertical.pixels = std::clamp(row.left + across.span(row.pixels), first, row.width) - first;
        vertical.postOps = {};
        pool(vertical);
        WindowRow horizontal = row;
        horizontal.x = scratch;
        horizontal.slices = horizontal.rows = 1;
        horizontal.width = vertical.pixels;
        horizontal.pixelStride = row.channels;
        horizontal.left -= first;
        pool(horizontal);
    }

    std::optional<ConvWeights> panels_;  ///< A Pool has none.
    /// A large pool first reduces the window's rows to one line in the scratch, and then slides along that.
    bool isSeparated_ = false;
};

/// The int8 depthwise convolution and pools. An average pool sums by a convolution with ones, whose single panel serves
/// all channels.
class Int8Channelwise final : public ChannelwiseKernel {
public:
    explicit Int8Channelwise(const KernelContext& context)
        : ChannelwiseKernel(context, "_int8",
                            readsInt8(context.region) ? Output::PostOpKind::Int8 : Output::PostOpKind::None),
          width_(4 * microkernels_.lanes) {
        if (isPool(Pool::Kind::Max)) return;
        if (poolOf(region_)) {
            Int8Panel values(rowsInTerm_, width_);
            ones_.resize(Sizes{panelBytes()});
            for (int64_t c = 0; c < width_; ++c) {
                for (int64_t tap = 0; tap < countOf(kernel_); ++tap) values.set(rowOf(tap), c, 1);
                setColumnQuant(ones_.data(), width_, c, 1, 0);
            }
            values.packInto(ones_.data(), microkernels_, 4);
            return;
        }
        const QuantizedMatrix matrix(region_.op, *context.quantizedOf(region_.inputs[1]));
        matrix.forEachQuant(0, matrix.columns(), [&](int64_t /*tap*/, int64_t c, uint32_t q) {
            const int weight = static_cast<int>(q) - matrix.zero(0, c);
            terms_ = std::max(terms_, weight < 0 ? divideUp(-weight, 128) : divideUp(weight, 127));
        });
        const int64_t panels = divideUp(matrix.columns(), width_);
        weights_ = context.packed(
            region_.inputs[1], "depthwise int8", panels * panelBytes() / 4, [&](const float* /*from*/, float* to) {
                for (int64_t i = 0; i < panels; ++i)
                    packQuants(matrix, i * width_, reinterpret_cast<std::byte*>(to) + i * panelBytes());
            });
    }

private:
    /// Returns the row of the panel that holds a tap, within one term. See Int8WindowRow::weights.
    int64_t rowOf(int64_t tap) const {
        const int64_t line = tap / kernel_.back();
        return (line / Int8WindowRow::kRowsInWord * kernel_.back() + tap % kernel_.back()) * 4 +
               line % Int8WindowRow::kRowsInWord;
    }
    int64_t panelBytes() const { return width_ * (kColumnHeaderBytes + terms_ * rowsInTerm_); }

    void packQuants(const QuantizedMatrix& matrix, int64_t first, std::byte* to) const {
        Int8Panel values(terms_ * rowsInTerm_, width_);
        matrix.forEachQuant(first, std::min(width_, matrix.columns() - first), [&](int64_t tap, int64_t c, uint32_t q) {
            int rest = static_cast<int>(q) - matrix.zero(0, first + c);
            for (int64_t term = 0; term < terms_; ++term, rest -= std::clamp(rest, -128, 127))
                values.set(term * rowsInTerm_ + rowOf(tap), c, std::clamp(rest, -128, 127));
            setColumnQuant(to, width_, c, matrix.scale(0, first + c), 0);
        });
        values.packInto(to, microkernels_, 4);
    }

    void runLine(const Line& line, Addresses addresses, float* /*scratch*/) const override {
        const auto axisOf = [](const FeatureMap::Axis& axis, int64_t position) {
            return Int8WindowRow::Axis{axis.start(position), axis.input, axis.step, axis.kernel, axis.dilation};
        };
        const bool isMax = isPool(Pool::Kind::Max);
        (isMax ? microkernels_.int8->maxPool : microkernels_.int8Dot->depthwise)({
            .x = reinterpret_cast<const uint8_t*>(addresses.bytes[region_.inputs[0].storage]) + x_.offset +
                 line.at.batch * x_.batchStep,
            .down = axisOf(x_.down, line.at.row),
            .across = axisOf(x_.across, line.at.column),
            .stride = x_.across.stride,
            .weights = weights_ ? reinterpret_cast<const std::byte*>(weights_) : ones_.data(),
            .panelBytes = weights_ ? panelBytes() : 0,
            .terms = terms_,
            .pixels = line.pixels,
            .channels = x_.channels,
            .results = {isMax ? QuantParams{} : quantParamsOf(region_.inputs[0], addresses), line.y.data,
                        line.y.rowStride, line.postOps},
        });
    }

    int64_t width_;
    int64_t rowsInTerm_ = roundUp(rowOf(countOf(kernel_) - 1) + 1, 4);
    int64_t terms_ = 1;
    Tensor ones_{DataType::UInt8};
};

}  // namespace

std::unique_ptr<Kernel> createChannelwise(const KernelContext& context) {
    if (kHasInt8Kernels && context.schedule.storages[context.region.inputs[0].storage].type == DataType::UInt8)
        return std::make_unique<Int8Channelwise>(context);
    if (isA<Pool>(context.region.op) && suitsRowPool(context)) return createRowPool(context);
    return std::make_unique<FloatChannelwise>(context);
}

const Creator<Create> kPool{Pool::kName, DataType::Float32, createChannelwise, declineBeyond3d};
const Creator<Create> kInt8Pool{Pool::kName, DataType::UInt8, createChannelwise};

}  // namespace minnow::impl::cpu
