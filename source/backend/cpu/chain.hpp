#pragma once

#include "backend/cpu/chain_choice.hpp"
#include "backend/cpu/kernel.hpp"

namespace minnow::impl::cpu {

/// Runs the kernels of a ChainPlan band by band. Of what passes between them only a few rows exist at a time, in the
/// task's scratch, and so in the cache.
class Chain {
public:
    /// `kernels` has one for each region of the schedule.
    Chain(ChainPlan plan, const Schedule& schedule, std::span<const std::unique_ptr<Kernel>> kernels);

    const ChainPlan& plan() const { return plan_; }
    /// Resizes the kernels too. Gives nothing if they had better run one after another.
    std::optional<Kernel::Work> resize(const Bindings& bindings, int parts);
    /// Changes the `addresses` of the storages inside. Adds each kernel's time to `seconds`, unless that is null.
    void run(int64_t task, std::byte** addresses, float* scratch, double* seconds) const;

private:
    struct Member {
        Kernel* kernel;
        const Region* region;
        DataType type;
        int64_t rowLength = 0;
        int64_t rows = 0;
        int64_t mostRows = 0;  ///< That it holds at once.
        int64_t scratch = 0;   ///< Where its own starts.
        int64_t band = 0;      ///< Where its rows start in the scratch.

        int64_t rowBytes() const { return bytesFor(type, rowLength); }
    };

    /// What a member does for one band.
    struct Step {
        Rows held;   ///< Before.
        Rows holds;  ///< Afterwards.
        Rows computes;
    };

    template <class Visit>
    void forEachStep(int64_t task, Visit visit) const;
    void chooseBands(int parts);
    bool isEven(int parts);

    ChainPlan plan_;
    std::vector<Member> members_;
    int64_t grain_ = 1;
    int64_t grains_ = 0;
    int64_t grainsInBand_ = 1;
    int64_t tasks_ = 0;
};

}  // namespace minnow::impl::cpu
