// Depthwise convolution, max pooling and average pooling on the CPU, in float and int8. This file packs the weights and
// divides the work. The microkernels are in simd/depthwise_and_pool.cpp, simd/int8/depthwise.cpp and
// simd/int8_pointwise_and_pool.cpp.

#include <numeric>

#include "backend/cpu/int8/int8_panel.hpp"
#include "backend/cpu/int8/keep_in_int8.hpp"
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
          kernel_(poolOf(region_) ? poolOf(region_)->kernel : kernelOf(region_.inputs[1].layout.shape)),
          output_(context, averages() ? Output::PostOpKind::None : postOpKind) {}

    Work resize(const Bindings& bindings, int parts) override {
        constexpr int64_t kTaskFloats = 16 * 1024;
        output_.resize(bindings);
        x_ = FeatureMap(region_, kernel_, bindings);
        const int64_t innerLength = std::gcd(output_.rows().innerLength(), x_.across.output);
        lines_ =
            RowBlocks(output_.rows().count(), innerLength, std::max<int64_t>(kTaskFloats / output_.columns(), 224));
        const int64_t floats = output_.rows().count() * output_.columns();
        tasks_ = std::min(lines_.count(), roundUp(divideUp(floats, kTaskFloats), parts));
        return {tasks_, output_.scratch(lines_.tallest() * output_.columns())};
    }

    void run(int64_t task, Addresses addresses, float* scratch) const final {
        const Block last = lines_[partStart(lines_.count(), tasks_, task + 1) - 1];
        runRows({lines_[partStart(lines_.count(), tasks_, task)].row, last.row + last.rows}, {}, addresses, scratch);
    }

    void runRows(Rows rows, Rows /*before*/, Addresses addresses, float* scratch) const final {
        forEachRowBlock(rows, lines_.innerLength(), lines_.tallest(), [&](Block block) {
            block.columns = output_.columns();
            const int64_t number = block.row / x_.across.output;
            const Line line{x_.offset + number / x_.down.output * x_.batchStep,
                            number % x_.down.output,
                            block.row % x_.across.output,
                            block.rows,
                            output_.results(addresses, block, scratch),
                            output_.postOps(addresses, block)};
            runLine(line, addresses);
            for (int64_t pixel = 0; averages() && pixel < block.rows; ++pixel) {
                float* y = &line.y.at<float>(pixel, 0);
                const auto taps =
                    static_cast<float>(counted(x_.down, line.row) * counted(x_.across, line.column + pixel));
                microkernels_.map(Function::Div, {{{y, 0, 1}, {&taps}}, y, 0, 1, block.columns});
            }
            output_.finish(addresses, block, scratch);
        });
    }

    Rows rowsRead(Rows rows) const final { return x_.rowsRead(rows); }
    int64_t grain() const final { return x_.across.output; }

protected:
    /// Consecutive pixels of one output row.
    struct Line {
        int64_t mapStart;  ///< The line's feature map starts at this offset in the input.
        int64_t row;
        int64_t column;
        int64_t pixels;
        Matrix y;
        PostOps postOps;
    };

    static const Pool* poolOf(const Region& region) { return std::get_if<Pool>(&region.op); }
    bool isPool(Pool::Kind kind) const { return poolOf(region_) && poolOf(region_)->kind == kind; }
    virtual void runLine(const Line& line, Addresses addresses) const = 0;

    Sizes kernel_;
    FeatureMap x_;
    const float* weights_ = nullptr;  ///< A Pool has no packed weights.

private:
    bool averages() const { return isPool(Pool::Kind::Average) || isPool(Pool::Kind::AveragePadded); }

    /// Returns the number of taps along one axis that an average divides by.
    int64_t counted(const FeatureMap::Axis& axis, int64_t position) const {
        if (isPool(Pool::Kind::AveragePadded)) return axis.tapsBefore(position, axis.input + axis.after);
        return axis.tapsBefore(position, axis.input) - axis.tapsBefore(position, 0);
    }

    Output output_;
    RowBlocks lines_;
    int64_t tasks_ = 0;
};

class FloatChannelwise final : public ChannelwiseKernel {
public:
    explicit FloatChannelwise(const KernelContext& context)
        : ChannelwiseKernel(context, "", Output::PostOpKind::Floats) {
        if (poolOf(region_)) return;
        const Layout layout = weights2d(region_);
        const int64_t lanes = microkernels_.lanes;
        const int64_t channels = layout.shape[0].number();
        const int64_t area = countOf(kernel_);
        // Depthwise weights are few, so quantized ones are dequantized here.
        const auto pack = [&](const float* /*from*/, float* to) {
            const std::vector<double> all = context.constantOf(region_.inputs[1])->reals();
            const Sizes offsets = layout.offsets();
            for (int64_t c = 0; c < channels; ++c) {
                for (int64_t tap = 0; tap < area; ++tap)
                    to[(c / lanes * area + tap) * lanes + c % lanes] = static_cast<float>(all[offsets[c * area + tap]]);
            }
        };
        weights_ = context.packed(region_.inputs[1], "depthwise", roundUp(channels, lanes) * area, pack);
    }

private:
    void runLine(const Line& line, Addresses addresses) const override {
        const auto& [down, across] = std::tie(x_.down, x_.across);
        const int64_t skipped = down.tapsBefore(line.row, 0);
        const int64_t top = down.start(line.row) + skipped * down.dilation;
        (weights_                  ? microkernels_.depthwise
         : isPool(Pool::Kind::Max) ? microkernels_.maxPool
                                   : microkernels_.sumPool)({
            .x = addresses[region_.inputs[0].storage] + line.mapStart + top * down.step,
            .rows = down.tapsBefore(line.row, down.input) - skipped,
            .rowStride = down.dilation * down.step,
            .width = across.input,
            .pixelStride = across.step,
            .left = across.start(line.column),
            .kernel = across.kernel,
            .stride = across.stride,
            .dilation = across.dilation,
            .weights = weights_ ? weights_ + skipped * across.kernel * microkernels_.lanes : nullptr,
            .weightStride = down.kernel * across.kernel * microkernels_.lanes,
            .y = &line.y.at<float>(0, 0),
            .yStride = line.y.rowStride,
            .pixels = line.pixels,
            .channels = x_.channels,
            .postOps = line.postOps,
        });
    }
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

    void runLine(const Line& line, Addresses addresses) const override {
        const auto axisOf = [](const FeatureMap::Axis& axis, int64_t position) {
            return Int8WindowRow::Axis{axis.start(position), axis.input, axis.step, axis.kernel, axis.dilation};
        };
        const bool isMax = isPool(Pool::Kind::Max);
        (isMax ? microkernels_.int8->maxPool : microkernels_.int8Dot->depthwise)({
            .x = reinterpret_cast<const uint8_t*>(addresses.bytes[region_.inputs[0].storage]) + line.mapStart,
            .down = axisOf(x_.down, line.row),
            .across = axisOf(x_.across, line.column),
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
    return std::make_unique<FloatChannelwise>(context);
}

const Creator<Create> kPool{Pool::kName, DataType::Float32, createChannelwise, declineBeyond2d};
const Creator<Create> kInt8Pool{Pool::kName, DataType::UInt8, createChannelwise};

}  // namespace minnow::impl::cpu
