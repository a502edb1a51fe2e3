#pragma once

#include <functional>
#include "backend/cpu/kernels/panels.hpp"
#include "backend/cpu/output.hpp"

namespace minnow::impl::cpu {

/// What Conv and MatMul share: rows of activations, read in place, times a matrix packed in panels of columns.
class Product {
public:
    /// A block of rows, and the panels [firstPanel, endPanel).
    struct Task {
        Block rows;
        int64_t firstPanel;
        int64_t endPanel;
    };

    /// Where the rows of a task are: row r of group g starts at data + offsets[r] + g * groupStride.
    struct Activations {
        const float* data;
        const int64_t* offsets;
        int64_t groupStride = 0;
    };

    /// A Run, and the row of the matrix that it starts at.
    struct Stretch : Run {
        int64_t k;
    };

    static constexpr int64_t kMostRows = 256;

    explicit Product(const Microkernels& microkernels) : microkernels_(microkernels) {}

    /// The matrix is [depth, groups * columnsPerGroup], and no panel spans two groups.
    void setMatrix(int64_t depth, int64_t columnsPerGroup, int64_t groups = 1);
    /// The pieces of a row, by ascending k. The rest of it is zeros.
    void setRuns(const std::vector<Stretch>& runs);
    /// Returns the number of tasks. No block of rows leaves its `stretch`.
    int64_t cut(int64_t rows, int64_t stretch, int parts);

    const std::vector<Panel>& panels() const { return panels_; }
    int64_t packedCount() const;
    const RowBlocks& blocks() const { return blocks_; }
    /// The floats that run() needs beyond the Output's own.
    int64_t scratch() const { return narrow_ ? blocks_.tallest() * words() : 0; }
    /// Calls body(task) for tasks that make up these rows.
    template <class Body>
    void forEachTask(Rows rows, Body body) const {
        forEachRowBlock(rows, blocks_.stretch(), blocks_.tallest(),
                        [&](const Block& block) { body(Task{block, 0, std::ssize(panels_)}); });
    }
    Task task(int64_t index) const;

    /// Packs the rows [firstRow, firstRow + rows) of one panel. `b` starts at the first of them, in column 0.
    void pack(const Panel& panel, const Source& b, int64_t firstRow, int64_t rows, float* packed) const;

    /// The region's constant matrix, which packAll(from, to) packs in floats. It is kept in 16 bits if that is allowed
    /// and faster. Call it before setRuns().
    const float* packWeights(const Site& site, const std::function<void(const float* from, float* to)>& packAll);
    /// Computes the task's part of the output, epilogue included.
    void run(const Task& task, const Activations& a, const float* packed, const Output& output, Addresses addresses,
             float* scratch) const;

private:
    /// As many runs as keep their part of a panel in the cache.
    struct Chunk {
        int64_t firstRun;
        int64_t runs;
        int64_t k;
        int64_t depth;
    };

    /// The length of a packed column, or of a row of activations.
    int64_t words() const { return narrow_ ? divideUp(depth_, 2) : depth_; }
    void pairUp(const float* wide, float* narrow) const;
    Activations narrowed(const Activations& a, int64_t rows, int64_t* offsets, float* scratch) const;

    const Microkernels& microkernels_;
    const Narrow* narrow_ = nullptr;
    int64_t depth_ = 0;
    std::vector<Panel> panels_;
    std::vector<Stretch> given_;
    std::vector<Run> runs_;  ///< Chunk by chunk.
    std::vector<Chunk> chunks_;
    RowBlocks blocks_;
    int64_t columnParts_ = 1;
};

}  // namespace minnow::impl::cpu
