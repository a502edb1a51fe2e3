// The base of the kernels that work along one axis, Scan and TopK. A line is the elements along that axis at one
// position of the others. Lines are independent, so each task takes some bundles of neighbouring lines.

#pragma once

#include "backend/cpu/microkernels/indexing.hpp"
#include "backend/cpu/ops/creators.hpp"
#include "backend/cpu/prologue.hpp"

namespace minnow::impl::cpu {

/// Shows a bundle as a matrix with a column for each line, and a row for each position along the axis.
class LineKernel : public Kernel {
public:
    LineKernel(const KernelContext& context, std::string_view family, int64_t axis);

    Work resize(const Bindings& bindings, int parts) final;
    void run(int64_t task, Addresses addresses, float* scratch) const final;

protected:
    struct Bundle {
        Block block;  ///< This is where the bundle lies in the output.
        Matrix x;
        int64_t lines;
    };

    /// Returns the most lines that a bundle should have.
    virtual int64_t maxLines() const = 0;
    /// Returns the floats of scratch that runBundle() needs for itself, as an even number.
    virtual int64_t ownScratch() const = 0;
    virtual void runBundle(const Bundle& bundle, Addresses addresses, float* scratch) const = 0;

    /// Returns a matrix of at most this size, whose memory has the same order as the output's.
    Matrix matrixAt(void* memory, DataType type, int64_t rows, int64_t lines) const {
        return isDown_ ? Matrix::over(memory, type, 1, rows) : Matrix::over(memory, type, lines, 1);
    }
    /// Returns the output itself from the position `first` on, for a kernel that has no epilogue.
    Matrix outputOf(const Bundle& bundle, int64_t first, Addresses addresses) const;
    /// Converts a matrix into one from matrixAt().
    void convertLines(const Matrix& from, const Matrix& to, int64_t rows, int64_t lines) const;
    /// Writes the results for `rows` positions from `first` on, through the epilogue.
    void finish(const Bundle& bundle, int64_t first, int64_t rows, const Matrix& y, Addresses addresses,
                float* scratch) const;

    const bool isDown_;  ///< If set, each line of the output is contiguous.
    int64_t size_ = 0;   ///< The input has this size along the axis.
    int64_t outputSize_ = 0;
    int64_t lines_ = 0;  ///< A bundle has at most this many lines.

private:
    int64_t axis_;
    Output output_;
    size_t x_;
    int64_t stride_ = 0;
    RowBlocks rowBlocks_;
    int64_t bundles_ = 0;
    int64_t tasks_ = 0;
};

}  // namespace minnow::impl::cpu
