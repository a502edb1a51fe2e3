#include "core/session/memory_plan.hpp"

#include <algorithm>
#include <numeric>

#include "core/base/integers.hpp"

namespace minnow::impl {
namespace {

/// Finds the lifetimes that overlap one, and skips those far from it by the hundred.
class Overlaps {
public:
    Overlaps(std::span<const Lifetime> lifetimes, std::vector<size_t> indices)
        : lifetimes_(lifetimes), byStart_(std::move(indices)), ends_(byStart_.size() / kBunch + 1, INT32_MIN) {
        std::ranges::sort(byStart_, {}, [&](size_t i) { return lifetimes[i].first; });
        for (size_t at = 0; at < byStart_.size(); ++at)
            ends_[at / kBunch] = std::max(ends_[at / kBunch], lifetimes[byStart_[at]].last);
    }

    template <class Visit>
    void forEach(const Lifetime& life, Visit visit) const {
        for (size_t at = 0; at < byStart_.size(); ++at) {
            if (ends_[at / kBunch] < life.first) {
                at += kBunch - 1;
                continue;
            }
            if (lifetimes_[byStart_[at]].first > life.last) return;
            if (lifetimes_[byStart_[at]].last >= life.first) visit(byStart_[at]);
        }
    }

private:
    static constexpr size_t kBunch = 256;

    std::span<const Lifetime> lifetimes_;
    std::vector<size_t> byStart_;
    std::vector<int> ends_;  ///< The latest of each bunch.
};

}  // namespace

// The largest request goes first, each into the lowest gap that is free for its whole life.
MemoryPlan planMemory(std::span<const Lifetime> lifetimes, int64_t blockLimit) {
    std::vector<size_t> order(lifetimes.size());
    std::iota(order.begin(), order.end(), 0);
    std::erase_if(order, [&](size_t i) { return lifetimes[i].bytes == 0; });
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return lifetimes[i].bytes; });
    const Overlaps overlaps(lifetimes, order);

    MemoryPlan plan{std::vector<MemoryPlan::Place>(lifetimes.size()), std::vector<int64_t>(lifetimes.empty() ? 0 : 1)};
    const auto bytesOf = [&](size_t i) { return roundUp(lifetimes[i].bytes, MemoryPlan::kAlignment); };
    std::vector<bool> isPlaced(lifetimes.size());
    std::vector<size_t> rivals;
    for (const size_t i : order) {
        rivals.clear();
        overlaps.forEach(lifetimes[i], [&](size_t other) {
            if (isPlaced[other]) rivals.push_back(other);
        });
        std::ranges::sort(rivals, {}, [&](size_t other) { return plan.places[other].offset; });
        auto& [block, offset] = plan.places[i];
        for (;; ++block, offset = 0) {
            for (const size_t other : rivals) {
                if (plan.places[other].block != block) continue;
                if (offset + bytesOf(i) <= plan.places[other].offset) break;
                offset = std::max(offset, plan.places[other].offset + bytesOf(other));
            }
            if (offset == 0 || bytesOf(i) <= blockLimit - offset) break;
        }
        if (block == std::ssize(plan.blockBytes)) plan.blockBytes.push_back(0);
        plan.blockBytes[block] = std::max(plan.blockBytes[block], offset + bytesOf(i));
        isPlaced[i] = true;
    }
    return plan;
}

}  // namespace minnow::impl
