// Winograd convolution, F(2,3) and F(4,3), for 3x3 fp32 Convs with stride 1, and the cost model that decides on it. The
// transforms are in simd/winograd.cpp.

#include "core/ops/winograd.hpp"

#include <bit>

#include "backend/cpu/gemm/panels.hpp"
#include "backend/cpu/ops/creators.hpp"
#include "backend/cpu/ops/feature_map.hpp"
#include "backend/cpu/output_epilogue.hpp"

namespace minnow::impl::cpu {
namespace {

constexpr int64_t kMaxTiles = 64;

/// Computes a 3x3 convolution as one GEMM for each point of a tile. A task takes a block of tiles through the input
/// transform, the GEMMs and the output transform, so that the points stay in the cache.
class WinogradKernel final : public Kernel {
public:
    WinogradKernel(const KernelContext& context, int64_t size)
        : Kernel(context, context.region.name(formatted("conv_winograd{}", size))),
          output_(context, Output::PostOpKind::Floats),
          size_(size),
          points_((size + 2) * (size + 2)),
          depth_(region_.inputs[1].layout.shape[1].number()),
          panels_(cutIntoPanels(microkernels_.lanes, microkernels_.panelVectors,
                                region_.inputs[1].layout.shape[0].number())),
          pointWeights_((panels_.back().before + panels_.back().width) * depth_),
          // The stride is an odd number of cache lines, so that the rows of a GEMM tile fall into different cache sets.
          tileStride_((divideUp(std::max(depth_, pointWeights_ / depth_), 16) | 1) * 16) {
        for (int64_t i = 0; i < kMaxTiles; ++i) offsets_[i] = i * tileStride_;
        packed_ = context.packed(region_.inputs[1], formatted("winograd {}", size), points_ * pointWeights_,
                                 [&](const float* from, float* to) { pack(from, to); });
    }

    Work resize(const Bindings& bindings, int parts) override {
        constexpr int64_t kBlockFloats = 64 * 1024;
        output_.resize(bindings);
        x_ = FeatureMap(region_, {3, 3}, bindings);
        across_ = divideUp(x_.across.output, size_);
        down_ = divideUp(x_.down.output, size_);
        const int64_t tiles = output_.rows().count() / (x_.down.output * x_.across.output) * down_ * across_;
        // Each block reads all the weights, so a small number of tiles is not divided. The workers then divide the
        // panels instead.
        const int64_t maxTiles = std::clamp<int64_t>(kBlockFloats / (points_ * tileStride_), 28, kMaxTiles);
        int64_t blocks = divideUp(tiles, maxTiles);
        columnParts_ = tiles < 24 * parts ? std::min<int64_t>(divideUp(parts, blocks), std::ssize(panels_)) : 1;
        if (columnParts_ == 1) blocks = roundUp(blocks, parts);
        blocks_ = RowBlocks(tiles, tiles, divideUp(tiles, blocks));
        pointStride_ = (blocks_.tallest() | 1) * tileStride_;
        return {blocks_.count() * columnParts_, output_.scratch() + (points_ + 1) * pointStride_ + points_ * depth_};
    }

    // To save scratch, the GEMM of each point overwrites the inputs of the point before it.
    void run(int64_t task, Addresses addresses, float* scratch) const override {
        const Block tiles = blocks_[task / columnParts_];
        const Panel* first = panels_.data() + partStart(std::ssize(panels_), columnParts_, task % columnParts_);
        const Panel* end = panels_.data() + partStart(std::ssize(panels_), columnParts_, task % columnParts_ + 1);
        float* const points = scratch + output_.scratch();
        const auto forEachRun = [&](float* start, int64_t channels, auto body) {
            forEachRowBlock({tiles.row, tiles.row + tiles.rows}, across_, across_, [&](const Block& run) {
                body(TileRun{size_, run.rows, channels, start + offsets_[run.row - tiles.row], pointStride_,
                             tileStride_},
                     run.row / across_ / down_, run.row / across_ % down_ * size_, run.row % across_ * size_);
            });
        };
        const auto inputAt = [&](int64_t batch, int64_t top, int64_t left) {
            const float* x = addresses[region_.inputs[0].storage] + x_.offset + batch * x_.batchStep;
            const auto& [down, across] = std::tie(x_.down, x_.across);
            return TileInput{x, down.step, across.step, down.input, across.input, down.start(top), across.start(left)};
        };
        uint64_t outliers[kMaxTiles];  // Each run has a mask of its tiles that must be computed directly.
        uint64_t* next = outliers;
        forEachRun(points + pointStride_, depth_, [&](const TileRun& run, int64_t batch, int64_t top, int64_t left) {
            *next++ = microkernels_.transformInput(run, inputAt(batch, top, left));
        });
        next = outliers;
        multiply(points, tiles.rows, {first, end});
        const int64_t columns = end[-1].column + end[-1].columns - first->column;
        forEachRun(points + first->column, columns, [&](const TileRun& run, int64_t batch, int64_t top, int64_t left) {
            TileOutput y{.pixelStride = output_.rowStride(),
                         .rows = std::min(size_, x_.down.output - top),
                         .pixels = std::min(run.tiles * size_, x_.across.output - left)};
            const auto line = [&](int64_t i) {
                return Block{(batch * x_.down.output + top + i) * x_.across.output + left, y.pixels, first->column,
                             columns};
            };
            for (int64_t i = 0; i < y.rows; ++i) {
                y.y[i] = output_.at(addresses, line(i));
                y.postOps[i] = output_.postOps(addresses, line(i));
            }
            microkernels_.transformOutput(run, y);
            for (uint64_t rest = *next++; rest != 0; rest &= rest - 1) {
                const int64_t skipped = std::countr_zero(rest) * size_;
                Block corner = line(0);
                corner.row += skipped;
                corner.rows = std::min(size_, y.pixels - skipped);
                convolveDirectly(inputAt(batch, top, left + skipped), corner, y.rows, {first, end}, addresses,
                                 points + (points_ + 1) * pointStride_);
            }
            for (int64_t i = 0; i < y.rows; ++i) output_.finish(addresses, line(i), scratch);
        });
    }

    const float* weights() const override { return packed_; }

private:
    void multiply(float* points, int64_t tiles, std::span<const Panel> panels) const {
        const Run run{0, depth_};
        for (int64_t point = 0; point < points_; ++point, points += pointStride_) {
            const float* weights = packed_ + point * pointWeights_;
            for (const Panel& panel : panels) {
                const float* b = weights + panel.before * depth_;
                microkernels_.gemm({.a = points + pointStride_,
                                    .rowOffsets = offsets_,
                                    .rows = tiles,
                                    .runs = &run,
                                    .runCount = 1,
                                    .b = b,
                                    .columns = panel.width,
                                    .y = points + panel.column,
                                    .yStride = tileStride_,
                                    .nextB = &panel != &panels.back()
                                                 ? b + panel.width * depth_
                                                 : weights + pointWeights_ + panels[0].before * depth_});
            }
        }
    }

    /// Computes one tile as an implicit GEMM over a padded copy of its input. `corner` is its first line of outputs.
    void convolveDirectly(const TileInput& x, const Block& corner, int64_t lines, std::span<const Panel> panels,
                          Addresses addresses, float* patch) const {
        const int64_t side = size_ + 2;
        for (int64_t i = 0; i < points_; ++i) {
            const int64_t row = x.top + i / side;
            const int64_t column = x.left + i % side;
            if (row >= 0 && row < x.height && column >= 0 && column < x.width) {
                std::copy_n(x.x + row * x.rowStride + column * x.pixelStride, depth_, patch + i * depth_);
            } else {
                std::fill_n(patch + i * depth_, depth_, 0);
            }
        }
        const int64_t offsets[] = {0, depth_, 2 * depth_, 3 * depth_};
        const Run runs[] = {{0, 3 * depth_}, {side * depth_, 3 * depth_}, {2 * side * depth_, 3 * depth_}};
        for (const Panel& panel : panels) {
            const float* b = directWeights() + panel.before * 9 * depth_;
            for (int64_t i = 0; i < lines; ++i) {
                const Block block{corner.row + i * x_.across.output, corner.rows, panel.column, panel.columns};
                microkernels_.gemm({.a = patch + i * side * depth_,
                                    .rowOffsets = offsets,
                                    .rows = block.rows,
                                    .runs = runs,
                                    .runCount = 3,
                                    .b = b,
                                    .columns = panel.columns,
                                    .y = output_.at(addresses, block),
                                    .yStride = output_.rowStride(),
                                    .postOps = output_.postOps(addresses, block),
                                    .nextB = b});
            }
        }
    }

    /// Returns the untransformed weights in panels. Few inputs have outliers, so these are packed on first use.
    const float* directWeights() const {
        if (const float* known = direct_.load(std::memory_order_acquire)) return known;
        const Layout weights = region_.inputs[1].layout.selected({2, 3, 1, 0});
        const auto pack = [&](const float* from, float* to) { packPanels(microkernels_, panels_, weights, from, to); };
        return direct_ = context_.packed(region_.inputs[1], "3x3 taps", 9 * pointWeights_, pack);
    }

    /// Transforms and packs the weights. For each input channel, the transform is itself a small GEMM.
    void pack(const float* from, float* to) const {
        const Sizes strides = evaluate(region_.inputs[1].layout.strides);
        const std::vector<float> transform = winogradWeights(size_);
        Sizes offsets = axesOf(points_);
        for (int64_t& offset : offsets) offset *= 9;
        const Run run{0, 9};
        for (const Panel& panel : panels_) {
            std::vector<float> taps(9 * panel.width);
            for (int64_t k = 0; k < depth_; ++k) {
                for (int64_t row = 0; row < 3; ++row) {
                    const FloatView w{from + panel.column * strides[0] + k * strides[1] + row * strides[2], strides[3],
                                      strides[0]};
                    microkernels_.copy({{w}, taps.data() + 3 * row * panel.width, panel.width, 3, panel.columns});
                }
                microkernels_.gemm({.a = transform.data(),
                                    .rowOffsets = offsets.data(),
                                    .rows = points_,
                                    .runs = &run,
                                    .runCount = 1,
                                    .b = taps.data(),
                                    .columns = panel.width,
                                    .y = to + panel.before * depth_ + k * panel.width,
                                    .yStride = pointWeights_,
                                    .nextB = taps.data()});
            }
        }
    }

    Output output_;
    int64_t size_;
    int64_t points_;
    int64_t depth_;
    std::vector<Panel> panels_;
    int64_t pointWeights_;  ///< The weight matrix of one point has this many floats.
    int64_t tileStride_;
    int64_t offsets_[kMaxTiles];
    const float* packed_;
    mutable std::atomic<const float*> direct_ = nullptr;
    FeatureMap x_;
    int64_t across_ = 0;  ///< `across_` and `down_` count the tiles of one feature map.
    int64_t down_ = 0;
    RowBlocks blocks_;
    int64_t columnParts_ = 1;
    int64_t pointStride_ = 0;
};

/// Returns the side of the best output tile at the hinted sizes, or 0 if the implicit GEMM is better. The costs count
/// multiplications for each weight.
int64_t chooseTileSize(const KernelContext& context) {
    // Fetching a weight takes as long as kFetch multiplications by it. A transform costs as much as kTransform further
    // channels.
    constexpr double kFetch = 14;
    constexpr double kTransform = 5;
    const Sizes weights = evaluate(context.region.inputs[1].layout.shape);
    const Sizes y = evaluate(asFeatureMap(context.region.output.layout, std::get<Conv>(context.region.op).window).shape,
                             context.hints);
    const double overhead =
        1 + kTransform / static_cast<double>(weights[0]) + kTransform / static_cast<double>(weights[1]);
    double minCost = 0.8 * 9 * std::max(static_cast<double>(y[0] * y[1] * y[2]), kFetch);
    int64_t best = 0;
    for (const int64_t size : {2, 4}) {
        const auto tiles = static_cast<double>(y[0] * divideUp(y[1], size) * divideUp(y[2], size));
        const double cost = static_cast<double>((size + 2) * (size + 2)) * std::max(tiles * overhead, kFetch);
        if (cost < minCost) std::tie(minCost, best) = std::pair(cost, size);
    }
    return best;
}

}  // namespace

std::unique_ptr<Kernel> createWinograd(const KernelContext& context) {
    const auto& op = std::get<Conv>(context.region.op);
    const Sizes weights = evaluate(context.region.inputs[1].layout.shape);
    const Sizes ones{1, 1};
    const bool fits = op.groups == 1 && op.window.strides == ones && op.window.dilations == ones && weights[2] == 3 &&
                      weights[3] == 3 && std::min(weights[0], weights[1]) >= 8;
    // Winograd needs float weights, and several times as many, which would undo their quantization.
    const bool isInFloats = !context.quantizedOf(context.region.inputs[1]) &&
                            context.schedule.typeOf(context.region.output) == DataType::Float32;
    const int64_t size = fits && isInFloats ? chooseTileSize(context) : 0;
    return size > 0 ? std::make_unique<WinogradKernel>(context, size) : nullptr;
}

}  // namespace minnow::impl::cpu
