#pragma once

#include "backend/cpu/gemm/panels.hpp"
#include "backend/cpu/output.hpp"

namespace minnow::impl::cpu {

/// What Conv and MatMul share: rows of activations, read in place, times a matrix packed in panels of columns. A
/// subclass has the arithmetic.
class Gemm {
public:
    /// A block of rows, and the panels [firstPanel, endPanel).
    struct Task {
        Block rows;
        int64_t firstPanel;
        int64_t endPanel;
    };

    /// Where the rows of a task are: row r of group g starts offsets[r] + g * groupStride elements after `data`.
    struct Activations {
        const std::byte* data;
        const int64_t* offsets;
        int64_t groupStride = 0;
    };

    /// A Run, and the row of the matrix that it starts at.
    struct KRun : Run {
        int64_t k;
    };

    static constexpr int64_t kMostRows = 256;

    /// The one that suits the region's activations and weights. If those are one constant matrix, it has packed them.
    static std::unique_ptr<Gemm> create(const KernelContext& context);
    virtual ~Gemm() = default;

    /// For the kernel's name, such as "_int8".
    virtual std::string suffix() const { return ""; }
    virtual Output::PostOpKind postOpKind() const { return Output::PostOpKind::Floats; }
    /// Whether the taps of each kernel row must follow each other in memory.
    virtual bool joinsTaps() const { return false; }
    /// Null if each task packs its own.
    const float* weights() const { return weights_; }

    /// The matrix is [depth, groups * columnsPerGroup], and no panel spans two groups.
    void setMatrix(int64_t depth, int64_t columnsPerGroup, int64_t groups = 1);
    /// The pieces of a row, by ascending k. The rest of it is zeros, which only a product of floats allows.
    virtual void setRuns(const std::vector<KRun>& runs) = 0;
    /// Returns the number of tasks. No block of rows leaves its `innerLength`.
    int64_t cut(int64_t rows, int64_t innerLength, int parts);

    const RowBlocks& blocks() const { return blocks_; }
    /// The floats that run() needs, with the Output's own.
    int64_t scratch(const Output& output) const {
        return ownScratch() + output.scratch(blocks_.tallest() * kWidestFinish);
    }
    /// Calls body(task) for tasks that make up these rows.
    template <class Body>
    void forEachTask(Rows rows, Body body) const {
        forEachRowBlock(rows, blocks_.innerLength(), blocks_.tallest(),
                        [&](const Block& block) { body(Task{block, 0, std::ssize(panels_)}); });
    }
    Task task(int64_t index) const;

    /// The floats that all panels take.
    int64_t packedCount() const;
    /// Packs the task's panels of a matrix that is not constant.
    void pack(const Task& task, const Matrix& b, Addresses addresses, float* packed) const;
    /// Computes the task's part of the output, epilogue included.
    void run(const Task& task, const Activations& a, const float* packed, const Output& output, Addresses addresses,
             float* scratch) const;

protected:
    /// One panel's part of a task.
    struct Job {
        Activations a;
        int64_t rows;
        const Panel* panel;
        bool startsGroup;  ///< No panel before it in the task has these activations.
        const std::byte* b;
        const std::byte* nextB;  ///< What will be read after the panel.
        Matrix y;
        PostOps postOps;
        Addresses addresses;
        float* scratch;
    };

    Gemm(const KernelContext& context, int64_t panelVectors);

    /// Whether the region's weights are one constant matrix. If so, it has set the matrix.
    bool takeConstantMatrix(const KernelContext& context);
    /// Of each column of a panel.
    virtual int64_t columnBytes() const = 0;
    /// Of the activations of one row that a panel's first pass reads.
    virtual int64_t rowBytes() const = 0;
    virtual int64_t ownScratch() const { return 0; }
    virtual void packPanel(const Panel& panel, const Matrix& b, Addresses addresses, std::byte* to) const = 0;
    /// The activations as multiply() takes them. `offsets` has room for new ones.
    virtual Activations prepare(const Activations& a, int64_t /*rows*/, int64_t* /*offsets*/,
                                float* /*scratch*/) const {
        return a;
    }
    virtual void multiply(const Job& job) const = 0;

    const Region& region_;
    const Microkernels& microkernels_;
    int64_t depth_ = 0;
    std::vector<Panel> panels_;
    const float* weights_ = nullptr;

private:
    /// The rest of an epilogue waits for this many columns, since it is slow on short rows.
    static constexpr int64_t kFinishColumns = 192;
    static constexpr int64_t kWidestFinish = kFinishColumns + 64;

    int64_t panelVectors_;
    RowBlocks blocks_;
    int64_t columnParts_ = 1;
};

/// Null unless the activations are bytes, or may be rounded to them.
std::unique_ptr<Gemm> createInt8Gemm(const KernelContext& context);
std::unique_ptr<Gemm> createFloatGemm(const KernelContext& context);

}  // namespace minnow::impl::cpu
