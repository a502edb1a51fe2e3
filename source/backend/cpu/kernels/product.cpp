#include "backend/cpu/kernels/product.hpp"

#include "core/base/integers.hpp"

namespace minnow::impl::cpu {
namespace {

constexpr int64_t kChunkDepth = 512;

/// The activations that a task reads again for each panel should stay in the second-level cache.
constexpr int64_t kBlockFloats = 64 * 1024;

}  // namespace

void Product::setMatrix(int64_t depth, int64_t columnsPerGroup, int64_t groups) {
    const int64_t lanes = microkernels_.lanes;
    const int64_t vectors = divideUp(columnsPerGroup, lanes);
    const int64_t count = divideUp(vectors, microkernels_.panelVectors);
    depth_ = depth;
    panels_.clear();
    for (int64_t group = 0; group < groups; ++group) {
        for (int64_t i = 0; i < count; ++i) {
            const int64_t first = partStart(vectors, count, i) * lanes;
            const int64_t end = partStart(vectors, count, i + 1) * lanes;
            panels_.push_back({group, group * columnsPerGroup + first, std::min(end, columnsPerGroup) - first,
                               end - first, packedCount()});
        }
    }
}

int64_t Product::packedCount() const {
    return panels_.empty() ? 0 : panels_.back().offset + panels_.back().width * depth_;
}

void Product::setRuns(const std::vector<Run>& runs) {
    runs_.clear();
    chunks_.assign(1, {});
    for (const Run& run : runs) {
        const int64_t pieces = divideUp(run.length, kChunkDepth);
        for (int64_t i = 0; i < pieces; ++i) {
            const int64_t first = partStart(run.length, pieces, i);
            const int64_t length = partStart(run.length, pieces, i + 1) - first;
            if (chunks_.back().depth + length > kChunkDepth) chunks_.push_back({std::ssize(runs_), 0, 0});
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
    if (parts > 1 && columns > rows && panels >= parts) {
        columnParts_ = panels % parts == 0 || panels > 4 * parts ? parts : panels;
    } else if (parts > 1) {
        most = divideUp(stretch, roundUp(divideUp(stretch, most), parts));
    }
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
    microkernels_.copy({{columns}, packed + panel.offset + firstRow * panel.width, panel.width, rows, panel.columns});
}

void Product::run(const Task& task, const Rows& a, const float* packed, const Output& output, Addresses addresses,
                  float* scratch) const {
    for (int64_t i = task.firstPanel; i < task.endPanel; ++i) {
        const Panel& panel = panels_[i];
        const Block block{task.rows.row, task.rows.rows, panel.column, panel.columns};
        const float* b = packed + panel.offset;
        for (const Chunk& chunk : chunks_) {
            const float* next = b + chunk.depth * panel.width;
            microkernels_.gemm({.a = a.data + panel.group * a.groupStride,
                                .rowOffsets = a.offsets,
                                .rows = block.rows,
                                .runs = runs_.data() + chunk.firstRun,
                                .runCount = chunk.runs,
                                .b = b,
                                .columns = block.columns,
                                .y = output.at(addresses, block),
                                .yStride = output.rowStride(),
                                .accumulate = &chunk != &chunks_.front(),
                                .tail = &chunk == &chunks_.back() ? output.tail(addresses, block) : Tail{},
                                .nextB = next});
            b = next;
        }
        output.finish(addresses, block, scratch);
    }
}

}  // namespace minnow::impl::cpu
