// Conv and Pool for few channels, with vectors along the row, and the cost model that decides on them. A task
// transposes a tile of the input into planes, one for each channel, and its results back. The microkernels are in
// simd/planar.cpp.

#include <cmath>
#include <numeric>

#include "backend/cpu/microkernels/conv.hpp"
#include "backend/cpu/ops/conv_weights.hpp"
#include "backend/cpu/ops/creators.hpp"
#include "backend/cpu/ops/feature_map.hpp"
#include "backend/cpu/output_epilogue.hpp"

namespace minnow::impl::cpu {
namespace {

/// Divides the taps of one axis into phases, which takes the stride out of the window. Position i of phase p is the
/// input start(i) + p * dilation, and tap k of output i reads the position i + shiftOf(k) of phase k % count.
struct StridePhases {
    StridePhases() = default;
    explicit StridePhases(const FeatureMap::Axis& axis)
        : count(std::min(axis.kernel, axis.stride / std::gcd(axis.stride, axis.dilation))),
          shift(axis.dilation / std::gcd(axis.stride, axis.dilation)),
          halo(shiftOf(axis.kernel - 1)) {}

    int64_t shiftOf(int64_t tap) const { return tap / count * shift; }

    int64_t count = 1;
    int64_t shift = 0;
    int64_t halo = 0;  ///< A phase has this many more positions than there are outputs.
};

/// The shape of the planes of a tile of outputs, which lie in the order [kernel slice, phase down, phase across,
/// channel]. A plane's lines follow each other, so a vector may span several, and the results in the halo are dropped.
struct PlanarTiling {
    PlanarTiling() = default;
    PlanarTiling(const FeatureMap& x, int64_t outputs)
        : down(x.down), across(x.across), planes(x.deep.kernel * down.count * across.count * x.channels) {
        // The planes should stay in the cache, but a tile should be larger than its halo, and fill several vectors.
        const int64_t kFloats = getenv("PF") ? atoi(getenv("PF")) : 32 * 1024;
        const int64_t positions = std::clamp<int64_t>(kFloats / (planes + outputs), 256, 8192);
        const auto evenly = [](int64_t size, int64_t limit) { return divideUp(size, divideUp(size, limit)); };
        const int64_t minLines = std::min(x.down.output, 3 * down.halo + 1);
        columns = evenly(x.across.output, std::max({positions / (minLines + down.halo), 4 * across.halo, int64_t{96}}));
        pitch = columns + across.halo;
        lines = evenly(x.down.output, std::max(positions / pitch - down.halo, minLines));
    }

    int64_t positions() const { return (lines + down.halo) * pitch; }

    StridePhases down;
    StridePhases across;
    int64_t planes = 0;
    int64_t lines = 0;  ///< A tile has at most `lines` by `columns` outputs.
    int64_t columns = 0;
    int64_t pitch = 0;  ///< A line of a plane has this many positions.
};

std::string planarName(const Region& region) {
    if (const auto* pool = std::get_if<Pool>(&region.op)) return region.name(formatted("{}_planar", familyOf(*pool)));
    return region.name(isChannelwise(region) ? "depthwise_planar" : "conv_planar");
}

class PlanarKernel final : public RowKernel {
public:
    explicit PlanarKernel(const KernelContext& context)
        : RowKernel(context, planarName(context.region)),
          pool_(std::get_if<Pool>(&region_.op)),
          output_(context, pool_ ? Output::PostOpKind::None : Output::PostOpKind::PerColumn),
          fill_(pool_ && pool_->kind == Pool::Kind::Max ? -INFINITY : 0) {
        if (pool_) return;
        const Layout& weights = region_.inputs[1].layout;
        const int64_t groups = std::get<Conv>(region_.op).groups;
        Axes order = axesOf(weights.rank(), {0});
        order.push_back(0);
        panels_.emplace(context, weights.selected(order),
                        cutIntoPanels(1, kernels_.planarOutputs, weights.shape[0].number() / groups, groups));
        packed_ = panels_->packOnce(formatted("planar in {} groups", groups));
        depth_ = weights.shape[1].number();
    }

    Work resize(const Bindings& bindings, int parts) override {
        output_.resize(bindings);
        x_ = FeatureMap(context_, bindings);
        tiling_ = PlanarTiling(x_, output_.columns());
        // The stride is an odd number of cache lines, with room for a last vector.
        planeStride_ = (divideUp(tiling_.positions() + microkernels_.lanes, 16) | 1) * 16;
        listTaps();

        const int64_t pixels = output_.rows().count();
        unit_ = pixels >= 8 * parts * x_.across.output ? x_.across.output : 1;
        tasks_ = parts == 1 ? 1 : parts * std::clamp<int64_t>(pixels / (4 * parts * tiling_.positions()), 1, 4);
        outputScratch_ = output_.scratch(tiling_.columns * output_.columns());
        const int64_t planes = tiling_.planes + output_.columns() + (pool_ ? tiling_.across.count : 0);
        const Work work{tasks_, outputScratch_ + planes * planeStride_};
        return panels_ ? panels_->withPacking(work, bindings, parts) : work;
    }

    void pack(int64_t task, Addresses addresses) const override {
        if (panels_) panels_->pack(task, addresses);
    }

    void run(int64_t task, Addresses addresses, float* scratch) const override {
        const int64_t units = output_.rows().count() / unit_;
        runRows({partStart(units, tasks_, task) * unit_, partStart(units, tasks_, task + 1) * unit_}, {}, addresses,
                scratch);
    }

    void runRows(Rows rows, Rows /*before*/, Addresses addresses, float* scratch) const override {
        const int64_t width = x_.across.output;
        while (!rows.isEmpty()) {
            // The next rectangle is part of a line, or some whole lines of one slice.
            const FeatureMap::Position at = x_.positionOf(rows.first);
            const int64_t columns = std::min(width - at.column, rows.end - rows.first);
            const int64_t left =
                columns < width ? 1 : std::min((rows.end - rows.first) / width, x_.down.output - at.row);
            const int64_t lines = divideUp(left, divideUp(left, tiling_.lines));
            forEachRowBlock({0, columns}, columns, tiling_.columns, [&](const Block& part) {
                runTile({rows.first + part.row, part.rows, 0, output_.columns()}, lines, addresses, scratch);
            });
            rows.first += lines * columns;
        }
    }

    const RowKernel* byRows() const override { return panels_ && !packed_ ? nullptr : this; }
    const float* weights() const override { return packed_; }
    Rows rowsRead(Rows rows) const override { return x_.rowsRead(rows); }
    int64_t grain() const override { return x_.across.output; }

private:
    /// Lists where the taps lie in the planes. A pool is separable: it first takes the rows of its window, and then its
    /// columns.
    void listTaps() {
        const auto& [down, across] = std::tie(tiling_.down, tiling_.across);
        const int64_t phaseStride = x_.channels * planeStride_;
        Sizes rows;
        for (int64_t kz = 0; kz < x_.deep.kernel; ++kz) {
            for (int64_t ky = 0; ky < x_.down.kernel; ++ky)
                rows.push_back((kz * down.count + ky % down.count) * across.count * phaseStride +
                               down.shiftOf(ky) * tiling_.pitch);
        }
        columnTaps_.clear();
        for (int64_t kx = 0; kx < x_.across.kernel; ++kx)
            columnTaps_.push_back(kx % across.count * (pool_ ? planeStride_ : phaseStride) + across.shiftOf(kx));
        taps_ = pool_ ? rows : Sizes();
        for (int64_t c = 0; c < depth_; ++c) {
            for (const int64_t row : rows) {
                for (const int64_t column : columnTaps_) taps_.push_back(c * planeStride_ + row + column);
            }
        }
    }

    /// Computes `lines` lines of outputs, of which `line` is the first.
    void runTile(Block line, int64_t lines, Addresses addresses, float* scratch) const {
        FeatureMap::Position at = x_.positionOf(line.row);
        float* const planes = scratch + outputScratch_;
        float* const results = planes + tiling_.planes * planeStride_;
        fillPlanes(addresses[region_.inputs[0].storage], at, lines, planes);
        const int64_t count = (lines - 1) * tiling_.pitch + line.rows;
        if (panels_) {
            convolve(planes, results, count, packed_ ? packed_ : addresses.packed, output_.postOps(addresses, line));
        } else {
            pool(planes, results, count);
        }
        for (int64_t i = 0; i < lines; ++i, ++at.row, line.row += x_.across.output) {
            const Matrix y = output_.results(addresses, line, scratch);
            kernels_.toPixels(
                {&y.at<float>(0, 0), y.rowStride, results + i * tiling_.pitch, planeStride_, line.rows, line.columns});
            divideSums(context_, x_, at, line.rows, y);
            output_.finish(addresses, line, scratch);
        }
    }

    void convolve(const float* planes, float* results, int64_t count, const float* weights, const PostOps& all) const {
        for (const Panel& panel : panels_->panels()) {
            kernels_.planarConv({planes + panel.group * depth_ * planeStride_, taps_.data(), std::ssize(taps_),
                                 results + panel.column * planeStride_, count,
                                 weights + panel.before * std::ssize(taps_), panel.columns, planeStride_,
                                 shifted(all, panel.column)});
        }
    }

    void pool(const float* planes, float* results, int64_t count) const {
        const auto reduce = pool_->kind == Pool::Kind::Max ? kernels_.planarMaxPool : kernels_.planarSumPool;
        float* const lines = results + x_.channels * planeStride_;
        for (int64_t c = 0; c < x_.channels; ++c) {
            for (int64_t phase = 0; phase < tiling_.across.count; ++phase) {
                reduce({planes + (phase * x_.channels + c) * planeStride_, taps_.data(), std::ssize(taps_),
                        lines + phase * planeStride_, count + tiling_.across.halo});
            }
            reduce({lines, columnTaps_.data(), std::ssize(columnTaps_), results + c * planeStride_, count});
        }
    }

    /// Copies the input of a tile, with its padding. Every position that a vector reads gets a value, since stale
    /// memory could hold denormals, which are slow.
    void fillPlanes(float* x, const FeatureMap::Position& at, int64_t lines, float* planes) const {
        const FeatureMap::Axis& down = x_.down;
        const int64_t planesOfRow = tiling_.across.count * x_.channels;
        const int64_t height = lines + tiling_.down.halo;
        const Rows inside = positionsInside(at.column);
        for (int64_t kz = 0; kz < x_.deep.kernel; ++kz) {
            const std::optional<int64_t> slice = x_.sliceOffset(at, kz);
            for (int64_t phase = 0; phase < tiling_.down.count; ++phase, planes += planesOfRow * planeStride_) {
                for (int64_t i = 0; i < height; ++i) {
                    const int64_t r = i * down.stride + phase * down.dilation;
                    const int64_t source = r < down.span(lines) ? down.source(down.start(at.row) + r) : -1;
                    if (slice && source >= 0) {
                        copyLine(x + *slice + source * down.step, at.column, inside, planes + i * tiling_.pitch);
                    } else {
                        fill(planes + i * tiling_.pitch, planesOfRow, tiling_.pitch);
                    }
                }
                fill(planes + height * tiling_.pitch, planesOfRow, microkernels_.lanes);
            }
        }
    }

    void fill(float* to, int64_t planes, int64_t count) const {
        microkernels_.copy({{{&fill_}}, to, planeStride_, planes, count});
    }

    /// Returns the positions of a tile's lines at which all phases lie inside the input.
    Rows positionsInside(int64_t column) const {
        const FeatureMap::Axis& across = x_.across;
        const auto reaching = [&](int64_t limit) {
            return std::min(divideUp(std::max<int64_t>(limit - across.start(column), 0), across.stride), tiling_.pitch);
        };
        return {reaching(0),
                std::max(reaching(0), reaching(across.input - (tiling_.across.count - 1) * across.dilation))};
    }

    void copyLine(float* line, int64_t column, Rows inside, float* planes) const {
        const FeatureMap::Axis& across = x_.across;
        const int64_t phases = tiling_.across.count;
        // Phases that are adjacent in memory are copied together, as further channels.
        const bool joins = across.dilation * across.step == x_.channels;
        for (int64_t phase = 0; phase < phases; ++phase, planes += x_.channels * planeStride_) {
            const int64_t start = across.start(column) + phase * across.dilation;
            if ((phase == 0 || !joins) && !inside.isEmpty()) {
                kernels_.toPlanes({line + (start + inside.first * across.stride) * across.step,
                                   across.stride * across.step, planes + inside.first, planeStride_,
                                   inside.end - inside.first, (joins ? phases : 1) * x_.channels});
            }
            for (const Rows edge : {Rows{0, inside.first}, Rows{inside.end, tiling_.pitch}}) {
                for (int64_t i = edge.first; i < edge.end; ++i) {
                    const int64_t source = across.source(start + i * across.stride);
                    for (int64_t c = 0; c < x_.channels; ++c)
                        planes[c * planeStride_ + i] = source < 0 ? fill_ : line[source * across.step + c];
                }
            }
        }
    }

    const ConvKernels& kernels_ = *microkernels_.conv;
    const Pool* pool_;
    Output output_;
    float fill_;
    std::optional<ConvWeights> panels_;  ///< A Pool has none.
    const float* packed_ = nullptr;      ///< Only constant weights are here.
    int64_t depth_ = 0;                  ///< Each group of a Conv has this many input channels.
    FeatureMap x_;
    PlanarTiling tiling_;
    int64_t planeStride_ = 0;
    Sizes taps_;  ///< A Conv has all its taps here, and a Pool those of one column.
    Sizes columnTaps_;
    int64_t unit_ = 1;  ///< Each task takes a multiple of this many pixels.
    int64_t tasks_ = 0;
    int64_t outputScratch_ = 0;
};

/// Returns whether planes should be faster than vectors along the channels, at the hinted sizes. The costs are cycles
/// for each output pixel.
bool planesPay(const KernelContext& context) {
    constexpr int64_t kMaxTaps = 1 << 16;
    constexpr int64_t kMaxReach = 1 << 10;
    constexpr double kMaxFloats = 1 << 20;
    const Region& region = context.region;
    const auto real = [](int64_t n) { return static_cast<double>(n); };
    const int64_t lanes = context.microkernels.lanes;
    const Sizes y = evaluate(region.output.layout.shape, context.hints);
    if (std::ranges::min(y) < 1) return false;
    const FeatureMap x(context, context.hints);
    const int64_t outputs = y[region.innermost];
    const int64_t groups = isA<Conv>(region.op) ? std::get<Conv>(region.op).groups : outputs;
    const double taps = real(x.deep.kernel) * real(x.down.kernel) * real(x.across.kernel);
    if (x.channels == 0 || taps * real(x.channels / groups) > kMaxTaps || x.down.span(1) > kMaxReach ||
        x.across.span(1) > kMaxTaps)
        return false;
    // Dequantized weights must stay few.
    if (isA<Conv>(region.op) && context.quantizedOf(region.inputs[1]) &&
        product(region.inputs[1].layout.shape).number() > kMaxTaps)
        return false;
    const PlanarTiling tiling(x, outputs);
    if (real(tiling.planes) * real(tiling.positions()) > kMaxFloats) return false;

    const int64_t width = outputs / groups;
    const double depth = taps * real(x.channels / groups);
    // A tile of one vector, or of one output, loads a value for each multiplication.
    const double channelsLast =
        isChannelwise(region) ? real(divideUp(outputs, lanes)) * (0.8 * taps + 4)
                              : real(groups * divideUp(width, lanes)) * ((width > lanes ? 0.55 : 0.9) * depth + 6);
    const double steps =
        isA<Pool>(region.op) ? real(x.deep.kernel * x.down.kernel * tiling.across.count + x.across.kernel) : depth;
    const double arithmetic =
        real(outputs * roundUp(tiling.lines * tiling.pitch, lanes) / lanes) * (steps * (0.5 + 0.6 / real(width)) + 2);
    const double moves =
        real(tiling.planes * tiling.positions() + outputs * tiling.lines * tiling.columns) * 4 / real(lanes);
    const double calls = 400 + 100 * real(tiling.lines) +
                         real((tiling.lines + tiling.down.halo) * x.deep.kernel * tiling.down.count) *
                             (40 + real(x.channels * (x.across.before + x.across.after)));
    if (getenv("PL")) return atoi(getenv("PL"));
    return arithmetic + moves + calls < channelsLast * real(tiling.lines * tiling.columns);
}

}  // namespace

std::unique_ptr<Kernel> createPlanar(const KernelContext& context) {
    const bool isFloat = context.schedule.storages[context.region.inputs[0].storage].type == DataType::Float32;
    return isFloat && planesPay(context) ? std::make_unique<PlanarKernel>(context) : nullptr;
}

}  // namespace minnow::impl::cpu
