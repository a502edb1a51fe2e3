#pragma once

#include <set>

#include "core/schedule/schedule.hpp"

namespace minnow::impl::gpu {

/// Regions of one schedule, in its order.
using Members = std::set<const Region*>;

/// Which regions of a schedule write and read each storage, and which are still free to be fused.
class Dataflow {
public:
    explicit Dataflow(const Schedule& schedule);

    const Schedule& schedule() const { return schedule_; }
    bool isFree(const Region& region) const { return !region.isAlone && !claimed_.contains(&region); }
    void claim(const Members& members) { claimed_.insert(members.begin(), members.end()); }

    /// The free region that alone writes this scratch storage, if none but `readers` read it.
    const Region* writerFor(StorageId storage, const Members& readers) const;
    /// The same, if `tensor` is the one read of it that there is, in any view.
    const Region* writerFor(const TensorView& tensor) const;
    /// The same, if `tensor` shows it just as it was written.
    const Region* feederOf(const TensorView& tensor) const;
    /// The tensor, or else what its pointwise feeder reads, with a prologue. That feeder joins `members`.
    Input inlined(const TensorView& tensor, Members& members) const;

private:
    const Schedule& schedule_;
    std::vector<std::vector<const Region*>> writers_;
    std::vector<std::vector<const Region*>> readers_;  ///< Once for each read.
    Members claimed_;
};

/// Whether each index leads to the same element.
bool isSameView(const Layout& a, const Layout& b);

/// Where a kernel's result is only transposed and copied, that kernel writes it in place.
Schedule withoutSpareCopies(Schedule schedule);

}  // namespace minnow::impl::gpu
