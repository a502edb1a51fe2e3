#include "core/session/memory_plan.hpp"

#include <algorithm>
#include <numeric>

#include "core/base/integers.hpp"

namespace minnow::impl {

// The largest request goes first, each into the lowest gap that is free for its whole life.
MemoryPlan planMemory(std::span<const Lifetime> lifetimes, int64_t blockLimit) {
    std::vector<size_t> order(lifetimes.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return lifetimes[i].bytes; });

    MemoryPlan plan{std::vector<MemoryPlan::Place>(lifetimes.size()), {}};
    const auto bytesOf = [&](size_t i) { return roundUp(lifetimes[i].bytes, MemoryPlan::kAlignment); };
    const auto offsetOf = [&](size_t i) { return plan.places[i].offset; };
    std::vector<std::vector<size_t>> blocks;  // The requests in each, by offset.
    for (const size_t i : order) {
        for (size_t block = 0;; ++block) {
            if (block == blocks.size()) {
                blocks.emplace_back();
                plan.blockBytes.push_back(0);
            }
            int64_t offset = 0;
            for (const size_t other : blocks[block]) {
                if (lifetimes[other].last < lifetimes[i].first || lifetimes[other].first > lifetimes[i].last) continue;
                if (offset + bytesOf(i) <= offsetOf(other)) break;
                offset = std::max(offset, offsetOf(other) + bytesOf(other));
            }
            if (offset > 0 && bytesOf(i) > blockLimit - offset) continue;
            plan.places[i] = {static_cast<int>(block), offset};
            plan.blockBytes[block] = std::max(plan.blockBytes[block], offset + bytesOf(i));
            blocks[block].insert(std::ranges::upper_bound(blocks[block], offset, {}, offsetOf), i);
            break;
        }
    }
    return plan;
}

}  // namespace minnow::impl
