// The base of the kernels that can compute any block of their output from its position alone: Range, Gather and Pad.

#pragma once

#include "backend/cpu/ops/creators.hpp"
#include "backend/cpu/output_epilogue.hpp"

namespace minnow::impl::cpu {

/// Cuts the output into blocks in the order of its memory, and applies the epilogue to each while it is in the cache.
class ChunkedKernel : public Kernel {
public:
    ChunkedKernel(const KernelContext& context, std::string_view family)
        : Kernel(context, context.region.name(family)), output_(context) {}

    Work resize(const Bindings& bindings, int /*parts*/) override {
        output_.resizeFlat(bindings);
        count_ = output_.rows().count() * output_.columns();
        return {divideUp(count_, kTaskElements), kOwnScratch + output_.scratch(2 * kTaskElements)};
    }

    void run(int64_t task, Addresses addresses, float* scratch) const final {
        output_.forEachBlock(
            task * kTaskElements, std::min((task + 1) * kTaskElements, count_), [&](const Block& block) {
                compute(block, addresses, output_.results(addresses, block, scratch + kOwnScratch), scratch);
                output_.finish(addresses, block, scratch + kOwnScratch);
            });
    }

protected:
    static constexpr int64_t kOwnScratch = 2 * Evaluator::kSlot;

    /// Writes the op's result for a block to `y`, whose rows are contiguous. It may use kOwnScratch floats.
    virtual void compute(const Block& block, Addresses addresses, Matrix y, float* scratch) const = 0;

    Output output_;

private:
    static constexpr int64_t kTaskElements = 8 * Evaluator::kChunk;

    int64_t count_ = 0;
};

}  // namespace minnow::impl::cpu
