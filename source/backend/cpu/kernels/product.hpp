#pragma once

#include "backend/cpu/output.hpp"

namespace minnow::impl::cpu {

/// What Conv and MatMul share: rows of activations, read in place, times a matrix packed in panels of columns.
class Product {
public:
    struct Panel {
        int64_t group;
        int64_t column;
        int64_t columns;
        int64_t width;   ///< `columns`, rounded up to whole vectors.
        int64_t offset;  ///< In the packed matrix, where it takes `width` floats for each k.
    };

    /// A block of rows, and the panels [firstPanel, endPanel).
    struct Task {
        Block rows;
        int64_t firstPanel;
        int64_t endPanel;
    };

    /// Where the rows of a task are: row r of group g starts at data + offsets[r] + g * groupStride.
    struct Rows {
        const float* data;
        const int64_t* offsets;
        int64_t groupStride = 0;
    };

    static constexpr int64_t kMostRows = 256;

    explicit Product(const Microkernels& microkernels) : microkernels_(microkernels) {}

    /// The matrix is [depth, groups * columnsPerGroup], and no panel spans two groups.
    void setMatrix(int64_t depth, int64_t columnsPerGroup, int64_t groups = 1);
    /// The pieces of a row, whose lengths add up to the depth.
    void setRuns(const std::vector<Run>& runs);
    /// Returns the number of tasks. No block of rows leaves its `stretch`.
    int64_t cut(int64_t rows, int64_t stretch, int parts);

    const std::vector<Panel>& panels() const { return panels_; }
    int64_t packedCount() const;
    int64_t tallestBlock() const { return blocks_.tallest(); }
    Task task(int64_t index) const;

    /// Packs the rows [firstRow, firstRow + rows) of one panel. `b` starts at the first of them, in column 0.
    void pack(const Panel& panel, const Source& b, int64_t firstRow, int64_t rows, float* packed) const;

    /// Computes the task's part of the output, epilogue included.
    void run(const Task& task, const Rows& a, const float* packed, const Output& output, Addresses addresses,
             float* scratch) const;

private:
    /// As many runs as keep their part of a panel in the cache.
    struct Chunk {
        int64_t firstRun;
        int64_t runs;
        int64_t depth;
    };

    const Microkernels& microkernels_;
    int64_t depth_ = 0;
    std::vector<Panel> panels_;
    std::vector<Run> runs_;
    std::vector<Chunk> chunks_;
    RowBlocks blocks_;
    int64_t columnParts_ = 1;
};

}  // namespace minnow::impl::cpu
