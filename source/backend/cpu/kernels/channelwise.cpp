#include <numeric>

#include "backend/cpu/kernels/creators.hpp"
#include "backend/cpu/kernels/picture.hpp"
#include "backend/cpu/output.hpp"
#include "core/base/integers.hpp"

namespace minnow::impl::cpu {
namespace {

/// A window over each channel by itself, one output row at a time: a depthwise convolution or a pool.
class ChannelwiseKernel final : public RowKernel {
public:
    using Microkernel = void (*)(const WindowRow&);

    ChannelwiseKernel(const Site& site, std::string_view family, Microkernel microkernel, Sizes kernel,
                      const float* weights = nullptr)
        : RowKernel(site.region.name(family)),
          region_(site.region),
          microkernels_(site.microkernels),
          microkernel_(microkernel),
          kernel_(std::move(kernel)),
          weights_(weights),
          output_(site, !averages()) {}

    Work resize(const Bindings& bindings, int parts) override {
        constexpr int64_t kTaskFloats = 16 * 1024;
        output_.resize(bindings);
        x_ = Picture(region_, kernel_, bindings);
        const int64_t stretch = std::gcd(output_.rows().stretch(), x_.across.output);
        lines_ = RowBlocks(output_.rows().count(), stretch, std::max<int64_t>(kTaskFloats / output_.columns(), 224));
        const int64_t floats = output_.rows().count() * output_.columns();
        tasks_ = std::min(lines_.count(), roundUp(divideUp(floats, kTaskFloats), parts));
        return {tasks_, output_.scratch()};
    }

    void run(int64_t task, Addresses addresses, float* scratch) const override {
        const Block last = lines_[partStart(lines_.count(), tasks_, task + 1) - 1];
        runRows({lines_[partStart(lines_.count(), tasks_, task)].row, last.row + last.rows}, {}, addresses, scratch);
    }

    void runRows(Rows rows, Rows /*before*/, Addresses addresses, float* scratch) const override {
        forEachRowBlock(rows, lines_.stretch(), lines_.tallest(), [&](Block block) {
            block.columns = output_.columns();
            runLine(block, addresses);
            output_.finish(addresses, block, scratch);
        });
    }

    Rows reach(Rows rows) const override { return x_.reach(rows); }
    int64_t grain() const override { return x_.across.output; }

private:
    bool averages() const {
        return microkernel_ == microkernels_.sumPool && std::get<Pool>(region_.op).kind != Pool::Kind::Sum;
    }

    void runLine(const Block& block, Addresses addresses) const {
        const auto& [down, across] = std::tie(x_.down, x_.across);
        const int64_t line = block.row / across.output;
        const int64_t row = line % down.output;
        const int64_t column = block.row % across.output;
        const int64_t skipped = down.tapsBefore(row, 0);
        const int64_t top = down.start(row) + skipped * down.dilation;
        float* y = output_.at(addresses, block);
        microkernel_({
            .x = addresses[region_.inputs[0].storage] + x_.offset + line / down.output * x_.batchStep + top * down.step,
            .rows = down.tapsBefore(row, down.input) - skipped,
            .rowStride = down.dilation * down.step,
            .width = across.input,
            .pixelStride = across.step,
            .left = across.start(column),
            .kernel = across.kernel,
            .stride = across.stride,
            .dilation = across.dilation,
            .weights = weights_ ? weights_ + skipped * across.kernel * microkernels_.lanes : nullptr,
            .weightStride = down.kernel * across.kernel * microkernels_.lanes,
            .y = y,
            .yStride = output_.rowStride(),
            .pixels = block.rows,
            .channels = block.columns,
            .tail = output_.tail(addresses, block),
        });
        for (int64_t pixel = 0; averages() && pixel < block.rows; ++pixel, y += output_.rowStride()) {
            const auto cells = static_cast<float>(counted(down, row) * counted(across, column + pixel));
            microkernels_.map(Function::Div, {{{y, 0, 1}, {&cells}}, y, 0, 1, block.columns});
        }
    }

    /// The taps along one axis that an average divides by.
    int64_t counted(const Picture::Axis& axis, int64_t position) const {
        if (std::get<Pool>(region_.op).kind == Pool::Kind::AveragePadded) {
            return axis.tapsBefore(position, axis.input + axis.after);
        }
        return axis.tapsBefore(position, axis.input) - axis.tapsBefore(position, 0);
    }

    const Region& region_;
    const Microkernels& microkernels_;
    Microkernel microkernel_;
    Sizes kernel_;
    const float* weights_;
    Output output_;
    Picture x_;
    RowBlocks lines_;
    int64_t tasks_ = 0;
};

std::unique_ptr<Kernel> createPool(const Site& site) {
    const auto& op = std::get<Pool>(site.region.op);
    const bool isMax = op.kind == Pool::Kind::Max;
    return std::make_unique<ChannelwiseKernel>(
        site, familyOf(op), isMax ? site.microkernels.maxPool : site.microkernels.sumPool, op.kernel);
}

}  // namespace

std::unique_ptr<Kernel> createDepthwise(const Site& site) {
    const Placed& weights = site.region.inputs[1];
    const Layout layout = pictureWeights(site.region);
    const int64_t lanes = site.microkernels.lanes;
    const int64_t channels = layout.shape[0].number();
    const int64_t area = product(std::span(layout.shape).subspan(2)).number();
    const auto pack = [&](const float* from, float* to) {
        const Sizes offsets = Layout{layout.shape, layout.strides}.offsets();
        for (int64_t c = 0; c < channels; ++c) {
            for (int64_t tap = 0; tap < area; ++tap) {
                to[(c / lanes * area + tap) * lanes + c % lanes] = from[offsets[c * area + tap]];
            }
        }
    };
    return std::make_unique<ChannelwiseKernel>(
        site, "depthwise", site.microkernels.depthwise, kernelOf(weights.layout.shape),
        site.packed(weights, "depthwise", roundUp(channels, lanes) * area, pack));
}

const Creator<Create> kPool{Pool::kName, DataType::Float32, createPool, declineBeyondPictures};

}  // namespace minnow::impl::cpu
