#include "backend/cpu/kernels/product.hpp"

#include <cmath>
#include <utility>
#include "core/base/integers.hpp"

namespace minnow::impl::cpu {
namespace {

constexpr int64_t kChunkDepth = 1024;

/// The activations that a task reads again for each panel should stay in the second-level cache.
constexpr int64_t kBlockFloats = 48 * 1024;
/// So many terms are summed in fp16, before they are added in fp32.
constexpr int64_t kHalfChunkDepth = 32;
/// The rest of an epilogue waits for this many columns, since it is slow on short rows.
constexpr int64_t kFinishColumns = 192;

Tail shifted(Tail tail, int64_t columns) {
    if (tail.bias) tail.bias += columns;
    if (tail.residual) tail.residual += columns;
    return tail;
}

/// fp16 lacks range, so it takes only what a GPU would keep in 16 bits.
bool mayNarrow(const Site& site) {
    const Narrow* narrow = site.microkernels.narrow;
    if (!narrow || !site.isLowPrecision) return false;
    if (!narrow->isHalf) return true;
    const Tensor& weights = *site.constantOf(site.region.inputs[1]);
    return site.schedule.storages[site.region.inputs[0].storage].mayNarrow() &&
           site.schedule.storages[site.region.output.storage].mayNarrow() &&
           std::all_of(weights.data<float>(), weights.data<float>() + weights.count(),
                       [](float weight) { return std::abs(weight) <= 65504; });
}

}  // namespace

void Product::setMatrix(int64_t depth, int64_t columnsPerGroup, int64_t groups) {
    depth_ = depth;
    panels_ = cutIntoPanels(microkernels_, columnsPerGroup, groups);
}

int64_t Product::packedCount() const {
    return panels_.empty() ? 0 : (panels_.back().before + panels_.back().width) * words();
}

const float* Product::packWeights(const Site& site, const std::function<void(const float*, float*)>& packAll) {
    const Placed& weights = site.region.inputs[1];
    const int64_t groups = panels_.empty() ? 0 : panels_.back().group + 1;
    const int64_t wideCount = packedCount();
    // Converting the activations pays only if each meets many columns.
    if (groups != 1 || depth_ < 16 || wideCount < 32 * depth_ || !mayNarrow(site))
        return site.packed(weights, formatted("panels in {} groups", groups), wideCount, packAll);
    narrow_ = microkernels_.narrow;
    return site.packed(weights, "narrow panels", packedCount(), [&](const float* from, float* to) {
        Tensor wide(DataType::Float32, {wideCount});
        packAll(from, wide.data<float>());
        pairUp(wide.data<float>(), to);
    });
}

void Product::pairUp(const float* wide, float* narrow) const {
    for (const Panel& panel : panels_) {
        std::vector<uint16_t> rows(2 * words() * panel.width);
        narrow_->convert(wide + panel.before * depth_, rows.data(), depth_ * panel.width);
        auto* pairs = reinterpret_cast<uint32_t*>(narrow + panel.before * words());
        for (const uint16_t* even = rows.data(); even != rows.data() + rows.size(); even += 2 * panel.width) {
            for (int64_t c = 0; c < panel.width; ++c) *pairs++ = even[c] | uint32_t{even[panel.width + c]} << 16;
        }
    }
}

Product::Activations Product::narrowed(const Activations& a, int64_t rows, int64_t* offsets, float* scratch) const {
    for (int64_t r = 0; r < rows; ++r) {
        offsets[r] = r * words();
        auto* to = reinterpret_cast<uint16_t*>(scratch + offsets[r]);
        int64_t k = 0;
        for (const Stretch& run : given_) {
            std::fill(to + k, to + run.k, 0);
            narrow_->convert(a.data + a.offsets[r] + run.offset, to + run.k, run.length);
            k = run.k + run.length;
        }
        std::fill(to + k, to + 2 * words(), 0);
    }
    return {scratch, offsets};
}

void Product::setRuns(const std::vector<Stretch>& runs) {
    const int64_t most = narrow_ && narrow_->isHalf ? kHalfChunkDepth : kChunkDepth;
    given_ = runs;
    runs_.clear();
    chunks_.assign(1, {});
    for (const Stretch& run : narrow_ ? std::vector{Stretch{{0, words()}, 0}} : runs) {
        const int64_t pieces = divideUp(run.length, most);
        for (int64_t i = 0; i < pieces; ++i) {
            const int64_t first = partStart(run.length, pieces, i);
            const int64_t length = partStart(run.length, pieces, i + 1) - first;
            if (runs_.empty()) chunks_.back().k = run.k;
            if (const Chunk& last = chunks_.back(); last.depth + length > most || last.k + last.depth != run.k + first)
                chunks_.push_back({std::ssize(runs_), 0, run.k + first, 0});
            runs_.push_back({run.offset + first, length});
            chunks_.back().runs += 1;
            chunks_.back().depth += length;
        }
    }
}

// Workers share the rows where there are many, and each then keeps its own from layer to layer. Where the matrix is
// the larger operand they share its panels instead, so that each weight is read once.
int64_t Product::cut(int64_t rows, int64_t stretch, int parts) {
    const int64_t panels = std::ssize(panels_);
    const int64_t columns = panels_.back().column + panels_.back().columns;
    const int64_t rowFloats = runs_.empty() ? 1 : depth_ * chunks_[0].runs / std::ssize(runs_);
    int64_t most = std::clamp<int64_t>(kBlockFloats / std::max<int64_t>(rowFloats, 1), 48, kMostRows);
    columnParts_ = 1;
    if (parts > 1 && columns > rows && panels >= parts)
        columnParts_ = panels % parts == 0 || panels > 4 * parts ? parts : panels;
    // A few panels that the workers cannot share evenly are cut across too.
    if (columnParts_ % parts != 0 && (columnParts_ == 1 || rows >= 12 * parts))
        most = divideUp(stretch, roundUp(divideUp(stretch, most), parts));
    blocks_ = RowBlocks(rows, stretch, most);
    return blocks_.count() * columnParts_;
}

Product::Task Product::task(int64_t index) const {
    const int64_t part = index / blocks_.count();
    return {blocks_[index % blocks_.count()], partStart(std::ssize(panels_), columnParts_, part),
            partStart(std::ssize(panels_), columnParts_, part + 1)};
}

void Product::pack(const Panel& panel, const Source& b, int64_t firstRow, int64_t rows, float* packed) const {
    const Source columns{b.data + panel.column * b.columnStride, b.rowStride, b.columnStride};
    microkernels_.copy(
        {{columns}, packed + panel.before * depth_ + firstRow * panel.width, panel.width, rows, panel.columns});
}

void Product::run(const Task& task, const Activations& given, const float* packed, const Output& output,
                  Addresses addresses, float* scratch) const {
    int64_t offsets[kMostRows];
    const Activations a = narrow_ ? narrowed(given, task.rows.rows, offsets, scratch + output.scratch()) : given;
    Block done{task.rows.row, task.rows.rows, panels_[task.firstPanel].column, 0};
    float* const y = output.at(addresses, task.rows);
    const Tail tail = output.tail(addresses, task.rows);
    for (int64_t i = task.firstPanel; i < task.endPanel; ++i) {
        const Panel& panel = panels_[i];
        for (const Chunk& chunk : chunks_) {
            const float* b = packed + panel.before * words() + chunk.k * panel.width;
            const bool isLast = addresses.upcoming && i + 1 == task.endPanel && &chunk == &chunks_.back();
            (narrow_ ? narrow_->gemm
                     : microkernels_.gemm)({.a = a.data + panel.group * a.groupStride,
                                            .rowOffsets = a.offsets,
                                            .rows = done.rows,
                                            .runs = runs_.data() + chunk.firstRun,
                                            .runCount = chunk.runs,
                                            .b = b,
                                            .columns = panel.columns,
                                            .y = y + panel.column,
                                            .yStride = output.rowStride(),
                                            .accumulate = &chunk != &chunks_.front(),
                                            .tail = &chunk == &chunks_.back() ? shifted(tail, panel.column) : Tail{},
                                            .nextB = isLast ? addresses.upcoming : b + chunk.depth * panel.width});
        }
        done.columns += panel.columns;
        if (done.columns < kFinishColumns && i + 1 < task.endPanel) continue;
        output.finish(addresses, done, scratch);
        done.column += std::exchange(done.columns, 0);
    }
}

}  // namespace minnow::impl::cpu
