// RoiAlign on the CPU, with vectors along the channels. A mean of bilinear samples is separable, so a bin's samples are
// merged into one weight for each row and each column that they touch.

#include <cmath>

#include "backend/cpu/ops/sampled_input.hpp"

namespace minnow::impl::cpu {
namespace {

/// One side of a box, cut into bins.
class BoxSide {
public:
    /// The two neighbours of a sample.
    struct Sample {
        int32_t offsets[2];
        float weights[2];
    };

    BoxSide(const RoiAlign& op, float from, float to, int64_t bins, int64_t size, int64_t stride)
        : start_(scaled(op, from)), size_(size), stride_(stride), isAdaptive_(op.samples == 0) {
        const float length = scaled(op, to) - start_;
        bin_ = (op.halfPixel ? length : std::max(length, 1.0F)) / static_cast<float>(bins);
        samples_ = isAdaptive_ ? std::max(std::ceil(bin_), 1.0F) : static_cast<float>(op.samples);
    }

    /// Returns the number of samples of each bin, with those that lie outside the feature map.
    float samples() const { return samples_; }

    /// Calls body(sample) for each sample of the bin that lies on the feature map.
    template <class Body>
    void forEachSample(int64_t bin, Body body) const {
        const auto size = static_cast<float>(size_);
        float first = 0;
        float count = samples_;
        if (isAdaptive_) {
            if (!(bin_ > 0) || !std::isfinite(bin_) || !std::isfinite(start_)) return;
            // A huge box has countless samples, over half a pixel apart. Only those near the feature map are tried.
            first = std::max(std::floor(((-2 - start_) / bin_ - static_cast<float>(bin)) * samples_), 0.0F);
            count = std::clamp(samples_ - first, 0.0F, 2 * size + 8);
        }
        for (int64_t i = 0; i < static_cast<int64_t>(count); ++i) {
            const float place =
                start_ + (static_cast<float>(bin) + (first + static_cast<float>(i) + 0.5F) / samples_) * bin_;
            if (!(place >= -1 && place <= size)) continue;
            const float at = std::clamp(place, 0.0F, size - 1);
            const int64_t low = std::min(static_cast<int64_t>(at), size_ - 1);
            const float share = at - static_cast<float>(low);
            body(Sample{{offsetOf(low), offsetOf(std::min(low + 1, size_ - 1))}, {1 - share, share}});
        }
    }

    /// Lists the positions that the bin's samples touch, with their weights in the mean. `room` is a table for one
    /// point.
    TapTable merged(int64_t bin, const TapTable& room) const {
        TapTable table{room.offsets, room.weights, 0, 1};
        forEachSample(bin, [&](const Sample& sample) {
            for (int k = 0; k < 2; ++k) {
                // The samples move one way, so a position that is listed already is among the last three.
                int32_t* end = table.offsets + table.taps;
                const int64_t at =
                    std::find(end - std::min<int64_t>(table.taps, 3), end, sample.offsets[k]) - table.offsets;
                if (at == room.taps) continue;
                if (at == table.taps) table.weights[table.taps++] = 0;
                table.offsets[at] = sample.offsets[k];
                table.weights[at] += sample.weights[k] / samples_;
            }
        });
        return table;
    }

private:
    static float scaled(const RoiAlign& op, float coordinate) {
        return coordinate * static_cast<float>(op.scale) - (op.halfPixel ? 0.5F : 0);
    }
    int32_t offsetOf(int64_t position) const { return static_cast<int32_t>(position * stride_); }

    float start_;
    float bin_;
    float samples_;
    int64_t size_;
    int64_t stride_;
    bool isAdaptive_;
};

/// Lists each pair of a row's tap and a column's tap.
TapTable crossed(const TapTable& rows, const TapTable& columns, const TapTable& room) {
    for (int64_t r = 0; r < rows.taps; ++r) {
        for (int64_t c = 0; c < columns.taps; ++c) {
            room.offsets[r * columns.taps + c] = rows.offsets[r] + columns.offsets[c];
            room.weights[r * columns.taps + c] = rows.weights[r] * columns.weights[c];
        }
    }
    return {room.offsets, room.weights, rows.taps * columns.taps, 1};
}

class RoiAlignKernel final : public Kernel {
public:
    explicit RoiAlignKernel(const KernelContext& context)
        : Kernel(context, context.region.name("roi_align")), op_(std::get<RoiAlign>(region_.op)), output_(context) {}

    Work resize(const Bindings& bindings, int parts) override {
        output_.resizeFlat(bindings);
        x_ = SampledInput(context_, 0, bindings);
        boxes_ = SampledInput(context_, 1, bindings);
        images_ = SampledInput(context_, 2, bindings);
        channels_ = x_.sizes[1];
        tasks_ = resamplingTasks(boxes_.sizes[0] * countOf(op_.bins) * channels_, boxes_.sizes[0], parts);
        const auto tapsOf = [&](int64_t size) { return op_.samples > 0 ? std::min(size, 2 * op_.samples) : size; };
        columnRoom_ = tapsOf(x_.sizes[3]);
        int64_t used = output_.scratchToWrite(op_.bins[1] * channels_);
        rowTaps_ = {used, tapsOf(x_.sizes[2]), 1};
        columnTaps_ = {used, columnRoom_, op_.bins[1]};
        columns_ = {used, op_.bins[1]};
        binTaps_ = {used, std::max<int64_t>(tapsOf(x_.sizes[2]) * columnRoom_, 4), 1};
        terms_ = {used, 4 * channels_};
        return {tasks_, used};
    }

    void run(int64_t task, Addresses addresses, float* scratch) const override {
        const int64_t end = partStart(boxes_.sizes[0], tasks_, task + 1);
        for (int64_t box = partStart(boxes_.sizes[0], tasks_, task); box < end; ++box)
            alignBox(box, addresses, scratch);
    }

private:
    void alignBox(int64_t box, Addresses addresses, float* scratch) const {
        const int64_t image =
            positionOf(region_, images_.data<int64_t>(addresses)[box * images_.strides[0]], x_.sizes[0]);
        const float* x = x_.data<float>(addresses) + image * x_.strides[0];
        const auto corner = [&](int64_t i) {
            return boxes_.data<float>(addresses)[box * boxes_.strides[0] + i * boxes_.strides[1]];
        };
        const BoxSide down(op_, corner(1), corner(3), op_.bins[0], x_.sizes[2], x_.strides[2]);
        const BoxSide across(op_, corner(0), corner(2), op_.bins[1], x_.sizes[3], x_.strides[3]);
        TapTable* columns = columns_.in(scratch);
        for (int64_t j = 0; !op_.isMax && j < op_.bins[1]; ++j)
            columns[j] = across.merged(j, columnTaps_.in(scratch, j * columnRoom_));
        const int64_t length = op_.bins[1] * channels_;
        for (int64_t i = 0; i < op_.bins[0]; ++i) {
            const int64_t first = (box * op_.bins[0] + i) * length;
            output_.write(addresses, first, first + length, DataType::Float32, scratch, [&](const Matrix& to) {
                const TapTable rows = op_.isMax ? TapTable{} : down.merged(i, rowTaps_.in(scratch));
                for (int64_t j = 0; j < op_.bins[1]; ++j) {
                    float* y = &to.at<float>(0, j * channels_);
                    if (op_.isMax) {
                        findMaximum(x, down, i, across, j, y, scratch);
                    } else {
                        microkernels_.resample->interpolate(
                            {x, crossed(rows, columns[j], binTaps_.in(scratch)), y, 1, channels_});
                    }
                }
            });
        }
    }

    /// Computes the bin (i, j) as a maximum. A sample outside the feature map counts as 0.
    void findMaximum(const float* x, const BoxSide& down, int64_t i, const BoxSide& across, int64_t j, float* y,
                     float* scratch) const {
        float* terms = terms_.in(scratch);
        const auto include = [&](int64_t count) {
            microkernels_.reduce(Function::Max, {{terms, channels_, 1}, y, count, channels_, -INFINITY});
        };
        std::fill_n(y, channels_, -INFINITY);
        int64_t inside = 0;
        down.forEachSample(i, [&](BoxSide::Sample row) {
            across.forEachSample(j, [&](BoxSide::Sample column) {
                TapTable table = crossed({row.offsets, row.weights, 2, 1}, {column.offsets, column.weights, 2, 1},
                                         binTaps_.in(scratch));
                // Unless the four terms are summed, each is a point of its own.
                const int64_t points = op_.interpolatesFirst ? 1 : std::exchange(table.taps, 1);
                microkernels_.resample->interpolate({x, table, terms, points, channels_});
                include(points);
                ++inside;
            });
        });
        if (static_cast<double>(inside) == static_cast<double>(down.samples()) * across.samples()) return;
        std::fill_n(terms, channels_, 0.0F);
        include(1);
    }

    const RoiAlign& op_;
    Output output_;
    SampledInput x_;
    SampledInput boxes_;
    SampledInput images_;
    int64_t channels_ = 0;
    int64_t columnRoom_ = 0;  ///< A bin touches at most this many columns.
    int64_t tasks_ = 1;
    ScratchTaps rowTaps_;
    ScratchTaps columnTaps_;
    ScratchArray<TapTable> columns_;
    ScratchTaps binTaps_;
    ScratchArray<float> terms_;
};

std::unique_ptr<Kernel> createRoiAlign(const KernelContext& context) {
    return std::make_unique<RoiAlignKernel>(context);
}

}  // namespace

const Creator<Create> kRoiAlign{RoiAlign::kName, std::nullopt, createRoiAlign, declineAllButFloat32};

}  // namespace minnow::impl::cpu
