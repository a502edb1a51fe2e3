// A copy by a table of offsets, for the permutations whose inner axes are too short for tiles: PixelShuffle,
// PixelUnshuffle, channel shuffles and the like. One table serves every chunk of the output.

#pragma once

#include "backend/cpu/output_epilogue.hpp"

namespace minnow::impl::cpu {

/// Returns the largest offset of an element from the layout's own, or nothing unless all such offsets fit an int32.
std::optional<int64_t> lastOffsetOf(const Layout& layout, const Bindings& bindings);

class TableCopy {
public:
    static constexpr int64_t kChunk = 2048;

    /// Plans to read `x`, whose offsets must fit an int32, in the memory order of `y`, which has the same shape.
    TableCopy(const KernelContext& context, const TensorView& x, const Layout& y, const Bindings& bindings);

    int64_t chunks() const { return chunks_; }
    /// Copies one chunk. `output` is `y` after resizeFlat(), with scratch to write kChunk elements.
    void run(int64_t chunk, const Output& output, Addresses addresses, float* scratch) const;

private:
    struct Axis {
        int64_t size;
        int64_t stride;
        int64_t step = 0;    ///< One step along the axis passes this many elements of the output.
        int64_t length = 0;  ///< All steps together pass this many, of which the last step may have fewer.
    };

    const Microkernels& microkernels_;
    StorageId storage_;
    DataType type_;
    int64_t offset_;
    int64_t lastOffset_;
    int64_t run_ = 1;  ///< Each offset of the table starts this many adjacent elements.
    std::vector<int32_t> table_{0};
    /// These axes count the chunks. They go in the input's order, so that its cache lines are soon used up.
    std::vector<Axis> outer_;
    int64_t chunks_ = 1;
};

}  // namespace minnow::impl::cpu
