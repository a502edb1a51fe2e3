// Resize on the CPU, in one pass for any filter and layout. The output is a list of lines in memory order. A line runs
// along one axis, and has a pixel of channels at each position unless that axis is the innermost.
//
// The filter is separable, so the horizontal taps within a line and the vertical taps across lines are summed apart.

#include <array>
#include <cstring>

#include "backend/cpu/microkernels/copy.hpp"
#include "backend/cpu/ops/sampled_input.hpp"

namespace minnow::impl::cpu {
namespace {

/// One axis of the output, with its tables if it is resampled.
struct ResizedAxis {
    int64_t size = 1;
    int64_t inputSize = 1;
    int64_t stride = 0;  ///< This is the input's stride.
    int64_t taps = 1;
    std::optional<SampledInput> starts{};
    std::optional<SampledInput> weights{};

    /// Returns the input position of the first tap of output i, before it is clamped.
    int64_t startOf(int64_t i, Addresses addresses) const {
        return starts ? starts->data<int32_t>(addresses)[i * starts->strides[0]] : i;
    }
    int64_t clamped(int64_t position) const { return std::clamp<int64_t>(position, 0, inputSize - 1); }
    float weightOf(int64_t i, int64_t k, Addresses addresses) const {
        return weights ? weights->data<float>(addresses)[i * weights->strides[0] + k * weights->strides[1]] : 1;
    }
};

class ResizeKernel final : public RowKernel {
public:
    explicit ResizeKernel(const KernelContext& context)
        : RowKernel(context, context.region.name("resize")), op_(std::get<Resize>(region_.op)), output_(context) {}

    Work resize(const Bindings& bindings, int parts) override {
        output_.resizeFlat(bindings);
        x_ = SampledInput(context_, 0, bindings);
        findAxes(bindings);
        chooseMethod();
        const int64_t elements = product(region_.output.layout.shape).evaluate(bindings);
        pixels_ = elements / channels_.size;
        chunk_ = std::max<int64_t>(kResampledChunk / channels_.size, 1);
        tasks_ = resamplingTasks(elements, pixels_, parts);

        // The first bound keeps the products from overflowing.
        if (verticalTaps_ > INT32_MAX ||
            (method_ == Method::HorizontalFirst && verticalTaps_ * lineLength() > INT32_MAX))
            throw RegionFailed(region_, "its filter spans 2^31 elements or more");
        int64_t used = output_.scratchToWrite(chunk_ * channels_.size);
        horizontal_ = {used, line_.taps, line_.size * spread_};
        vertical_ = {used, verticalTaps_, 1};
        slots_ = {used, verticalTaps_};
        held_ = {used, verticalTaps_};
        const int64_t floats = method_ == Method::VerticalFirst ? line_.inputSize * channels_.size + kOverread
                                                                : verticalTaps_ * lineLength();
        lines_ = {used, method_ == Method::Direct ? 0 : floats};
        return {tasks_, used};
    }

    void run(int64_t task, Addresses addresses, float* scratch) const override {
        prepare(addresses, scratch);
        writePixels(partStart(pixels_, tasks_, task), partStart(pixels_, tasks_, task + 1), addresses, scratch);
    }

    void runRows(Rows rows, Rows before, Addresses addresses, float* scratch) const override {
        if (before.isEmpty()) prepare(addresses, scratch);
        writePixels(rows.first * pixelsInRow_, rows.end * pixelsInRow_, addresses, scratch);
    }

private:
    enum class Method : uint8_t {
        Direct,           ///< Each line of the output comes from one line of the input.
        VerticalFirst,    ///< The input's lines are summed into one, which is then resampled. This suits shrinking.
        HorizontalFirst,  ///< Each line of the input is resampled once, and kept while lines of the output need it.
    };
    using Position = std::array<int64_t, kMaxRank>;

    /// A line in the scratch is followed by this many floats, so that its end too can be read in whole vectors.
    static constexpr int64_t kOverread = 32;

    int64_t lineLength() const { return line_.size * channels_.size; }

    ResizedAxis axisOf(int64_t axis, const Bindings& bindings) const {
        ResizedAxis result{region_.output.layout.shape[axis].evaluate(bindings), x_.sizes[axis], x_.strides[axis]};
        const size_t index = std::ranges::find(op_.axes, axis) - op_.axes.begin();
        if (index == op_.axes.size()) return result;
        result.starts.emplace(context_, op_.startsInput(index), bindings);
        if (!op_.isNearest) result.taps = result.weights.emplace(context_, op_.weightsInput(index), bindings).sizes[1];
        return result;
    }

    void findAxes(const Bindings& bindings) {
        outer_.clear();
        for (const int64_t axis : axesOf(x_.sizes.size(), {region_.innermost}))
            outer_.push_back(axisOf(axis, bindings));
        line_ = axisOf(region_.innermost, bindings);
        channels_ = {};
        pixelsInRow_ = line_.starts ? line_.size : 1;
        if (!line_.starts) {
            channels_ = std::exchange(line_, outer_.back());
            outer_.pop_back();
        }
        std::erase_if(outer_, [](const ResizedAxis& axis) { return axis.size == 1 && !axis.starts; });
        const bool isRun =
            channels_.stride == 1 && (!op_.isNearest || bytesFor(x_.type, channels_.size) >= kMinRunBytes);
        spread_ = isRun ? 1 : channels_.size;
    }

    /// Compares the multiplications for one line of the output. One that needs a gather counts as several.
    void chooseMethod() {
        verticalTaps_ = 1;
        double linesRead = 1;
        for (const ResizedAxis& axis : outer_) {
            verticalTaps_ = std::min<int64_t>(verticalTaps_ * axis.taps, int64_t{INT32_MAX} + 1);
            linesRead *=
                std::min<double>(axis.taps, static_cast<double>(axis.inputSize) / static_cast<double>(axis.size));
        }
        const auto horizontal = static_cast<double>(line_.taps * line_.size * (channels_.size < 4 ? 6 : 1));
        const auto taps = static_cast<double>(verticalTaps_);
        const bool isDense = spread_ == 1 && line_.stride == channels_.size;
        const bool shrinks = taps * static_cast<double>(line_.inputSize - line_.size) < (linesRead - 1) * horizontal;
        method_ = isDense && shrinks ? Method::VerticalFirst : Method::HorizontalFirst;
        if (std::ranges::none_of(outer_, [](const ResizedAxis& axis) { return axis.weights.has_value(); }))
            method_ = Method::Direct;
    }

    /// Fills the horizontal table. The op's tables are inputs like any other, so only a run can read them.
    void prepare(Addresses addresses, float* scratch) const {
        const TapTable table = horizontal_.in(scratch);
        for (int64_t i = 0; i < line_.size; ++i) {
            const int64_t start = line_.startOf(i, addresses);
            for (int64_t k = 0; k < line_.taps; ++k) {
                for (int64_t c = 0; c < spread_; ++c) {
                    const int64_t at = k * table.stride + i * spread_ + c;
                    table.offsets[at] =
                        static_cast<int32_t>(line_.clamped(start + k) * line_.stride + c * channels_.stride);
                    table.weights[at] = line_.weightOf(i, k, addresses);
                }
            }
        }
        std::fill_n(held_.in(scratch), verticalTaps_, INT64_MIN);
    }

    /// Lists the input's lines that the output's line at `position` sums. The lines of one window get distinct slots.
    TapTable listLines(const Position& position, Addresses addresses, float* scratch) const {
        const TapTable table = vertical_.in(scratch);
        int32_t* slots = slots_.in(scratch);
        table.offsets[0] = slots[0] = 0;
        table.weights[0] = 1;
        int64_t count = 1;
        for (size_t a = 0; a < outer_.size(); count *= outer_[a++].taps) {
            const ResizedAxis& axis = outer_[a];
            const int64_t start = axis.startOf(position[a], addresses);
            for (int64_t k = axis.taps; k-- > 0;) {
                const int64_t at = axis.clamped(start + k);
                const float weight = axis.weightOf(position[a], k, addresses);
                const int64_t slot = axis.taps == 1 ? 0 : at % axis.taps;
                for (int64_t t = 0; t < count; ++t) {
                    table.offsets[k * count + t] = static_cast<int32_t>(table.offsets[t] + at * axis.stride);
                    table.weights[k * count + t] = table.weights[t] * weight;
                    slots[k * count + t] = static_cast<int32_t>(slots[t] + slot * count);
                }
            }
        }
        return table;
    }

    /// Computes the pixels [first, end) of a line from the one at `x`, which may be read up to `lastOffset`.
    void resampleLine(const void* x, int64_t lastOffset, int64_t first, int64_t end, void* y, float* scratch) const {
        const TapTable table = horizontal_.in(scratch, first * spread_);
        const int64_t points = (end - first) * spread_;
        const int64_t run = spread_ == 1 ? channels_.size : 1;
        if (op_.isNearest)
            return microkernels_.copies->byTable({x, lastOffset, table.offsets, y, points, run, bitsOf(x_.type) / 8});
        microkernels_.resample->interpolate(
            {static_cast<const float*>(x), table, static_cast<float*>(y), points, run, lastOffset});
    }

    /// Computes the pixels [first, end) of the output's line of this number, whose vertical taps are `taps`.
    void interpolateLine(int64_t line, TapTable taps, int64_t first, int64_t end, float* y, Addresses addresses,
                         float* scratch) const {
        const auto* x = x_.data<float>(addresses);
        float* lines = lines_.in(scratch);
        int64_t* held = held_.in(scratch);
        if (method_ == Method::VerticalFirst) {
            const int64_t length = line_.inputSize * channels_.size;
            if (std::exchange(*held, line) != line) microkernels_.resample->interpolate({x, taps, lines, 1, length});
            return resampleLine(lines, length + kOverread - 1, first, end, y, scratch);
        }
        int32_t* slots = slots_.in(scratch);
        for (int64_t t = 0; t < taps.taps; ++t) {
            const int64_t offset = taps.offsets[t];
            taps.offsets[t] = static_cast<int32_t>(slots[t] * lineLength());
            if (std::exchange(held[slots[t]], offset) != offset)
                resampleLine(x + offset, x_.lastOffset - offset, 0, line_.size, lines + taps.offsets[t], scratch);
        }
        microkernels_.resample->interpolate(
            {lines + first * channels_.size, taps, y, 1, (end - first) * channels_.size});
    }

    /// Computes the output's pixels [first, end) into `y`.
    void computePixels(int64_t first, int64_t end, Matrix y, Addresses addresses, float* scratch) const {
        int64_t line = first / line_.size;
        Position position{};
        for (int64_t a = std::ssize(outer_), rest = line; a-- > 0; rest /= outer_[a].size)
            position[a] = rest % outer_[a].size;
        const Matrix x = x_.matrix(addresses);
        const int64_t lineBytes = bytesFor(x_.type, lineLength());
        std::optional<int64_t> previous;
        for (; line * line_.size < end; ++line) {
            const int64_t from = std::max<int64_t>(first - line * line_.size, 0);
            const int64_t to = std::min(end - line * line_.size, line_.size);
            const TapTable taps = listLines(position, addresses, scratch);
            const int64_t offset = taps.offsets[0];
            const bool isWhole = to - from == line_.size;
            if (method_ != Method::Direct) {
                interpolateLine(line, taps, from, to, &y.at<float>(0, 0), addresses, scratch);
            } else if (isWhole && previous == offset) {
                std::memcpy(y.data, y.data - lineBytes, lineBytes);
            } else {
                resampleLine(x.advanced(offset).data, x_.lastOffset - offset, from, to, y.data, scratch);
            }
            if (isWhole) previous = offset;
            y = y.advanced((to - from) * channels_.size);
            for (size_t a = outer_.size(); a-- > 0 && ++position[a] == outer_[a].size;) position[a] = 0;
        }
    }

    void writePixels(int64_t first, int64_t end, Addresses addresses, float* scratch) const {
        while (first < end) {
            // A chunk ends with a whole line if it can.
            int64_t stop = first + chunk_;
            if (stop - stop % line_.size > first) stop -= stop % line_.size;
            stop = std::min(stop, end);
            output_.write(addresses, first * channels_.size, stop * channels_.size, x_.type, scratch,
                          [&](const Matrix& y) { computePixels(first, stop, y, addresses, scratch); });
            first = stop;
        }
    }

    const Resize& op_;
    Output output_;
    SampledInput x_;
    std::vector<ResizedAxis> outer_;
    ResizedAxis line_;
    ResizedAxis channels_;
    /// The horizontal table has this many points for each pixel: one, or one for each channel if those are too few or
    /// too far apart to be read together.
    int64_t spread_ = 1;
    int64_t verticalTaps_ = 1;
    Method method_ = Method::Direct;
    int64_t pixels_ = 0;
    int64_t pixelsInRow_ = 1;
    int64_t chunk_ = 1;
    int64_t tasks_ = 1;

    ScratchTaps horizontal_;
    ScratchTaps vertical_;
    ScratchArray<int32_t> slots_;
    /// This says which line each slot of `lines_` holds: one of the input by its offset, or a sum by its output line.
    ScratchArray<int64_t> held_;
    ScratchArray<float> lines_;
};

std::unique_ptr<Kernel> createResize(const KernelContext& context) { return std::make_unique<ResizeKernel>(context); }

Refusal declineResize(const Graph& graph, const Node& node) {
    const auto& op = std::get<Resize>(node.op);
    if (op.axes.empty()) return "it has no axis";
    if (op.isNearest) return std::nullopt;
    // The vertical taps of all outer axes multiply, so the decomposition is faster with many.
    return op.axes.size() > 3 ? Refusal("more than three axes") : declineAllButFloat32(graph, node);
}

}  // namespace

const Creator<Create> kResize{Resize::kName, std::nullopt, createResize, declineResize};

}  // namespace minnow::impl::cpu
