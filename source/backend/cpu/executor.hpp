#pragma once

#include "backend/cpu/kernel.hpp"
#include "core/base/os/thread_pool.hpp"
#include "core/schedule/backend.hpp"

namespace minnow::impl::cpu {

/// Floats that only ever grow, and whose contents last for one segment's run. A kernel may read a vector past a tensor
/// of bytes, even the last.
class Workspace {
public:
    void reserve(int64_t count, MemoryBudget& budget) {
        count += Tensor::kAlignment / sizeof(float);
        if (count <= memory_.count()) return;
        if (!claim_) claim_ = std::make_unique<MemoryClaim>(budget);
        claim_->raiseTo(bytesFor(DataType::Float32, count));
        memory_ = Tensor(DataType::Float32, {count});
    }
    float* data() { return memory_.data<float>(); }
    int64_t bytes() const { return static_cast<int64_t>(memory_.bytes()); }

private:
    Tensor memory_{DataType::Float32, {0}};
    std::unique_ptr<MemoryClaim> claim_;
};

/// What a session's segments have in common.
struct Setup {
    const Microkernels& microkernels;
    PackedWeights& weights;
    ThreadPool& pool;
    int parts;  ///< The least number of tasks that keeps the pool busy.
    bool isLowPrecision;
    bool threadsSmallWork;
    Workspace arena{};
    Workspace scratch{};
};

/// Creates a segment's kernels. The result runs them, and alone knows about threads. `setup` outlives it.
std::unique_ptr<Executable> compileSegment(Setup& setup, Schedule schedule, const Bindings& hints);

}  // namespace minnow::impl::cpu
