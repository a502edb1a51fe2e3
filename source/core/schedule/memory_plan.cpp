#include "core/schedule/memory_plan.hpp"

#include <algorithm>
#include <numeric>

#include "core/base/integers.hpp"

namespace minnow::impl {
namespace {

struct Interval {
    int64_t begin;
    int64_t end;
};

/// A list of intervals is sorted, and none touches the next.
using Intervals = std::vector<Interval>;

void add(Intervals& intervals, Interval interval) {
    const auto first = std::ranges::lower_bound(intervals, interval.begin, {}, &Interval::end);
    const auto last = std::ranges::upper_bound(intervals, interval.end, {}, &Interval::begin);
    if (first == last) {
        intervals.insert(first, interval);
        return;
    }
    *first = {std::min(interval.begin, first->begin), std::max(interval.end, last[-1].end)};
    intervals.erase(first + 1, last);
}

/// Records which bytes of a block are taken at which steps. Two lifetimes overlap if one begins during the other, so
/// one segment tree over the steps has the bytes by where their lifetimes begin, and another by the steps that they
/// cover.
class Block {
public:
    explicit Block(size_t steps) : beginning_(2 * steps), covering_(2 * steps) {}

    /// Returns the lowest offset that is free during all the steps. If the search is too long, it returns the offset
    /// above all that is taken during them.
    int64_t findRoom(Interval steps, int64_t bytes) {
        conflicts_.clear();
        const auto note = [&](const Intervals& taken) {
            if (!taken.empty()) conflicts_.push_back(&taken);
        };
        forCover(beginning_, steps, note);
        forPath(covering_, steps.begin, note);

        int64_t offset = 0;
        for (int round = 0; round < kMaxRounds; ++round) {
            const int64_t before = offset;
            for (const Intervals* taken : conflicts_) {
                const auto next = std::ranges::upper_bound(*taken, offset, {}, &Interval::end);
                if (next != taken->end() && next->begin < offset + bytes) offset = next->end;
            }
            if (offset == before) return offset;
        }
        for (const Intervals* taken : conflicts_) offset = std::max(offset, taken->back().end);
        return offset;
    }

    void take(Interval steps, Interval bytes) {
        const auto mark = [&](Intervals& taken) { add(taken, bytes); };
        forPath(beginning_, steps.begin, mark);
        forCover(covering_, steps, mark);
    }

private:
    /// Each round skips at least one tensor, so only a model with more live tensors than this can waste memory.
    static constexpr int kMaxRounds = 256;

    /// A segment tree: node `i` has the children `2 * i` and `2 * i + 1`, and the second half is the leaves.
    using Tree = std::vector<Intervals>;

    /// Visits the nodes whose ranges contain a step.
    static void forPath(Tree& tree, int64_t step, auto visit) {
        for (int64_t node = std::ssize(tree) / 2 + step; node > 0; node /= 2) visit(tree[node]);
    }

    /// Visits the fewest nodes whose ranges make up these steps.
    static void forCover(Tree& tree, Interval steps, auto visit) {
        const int64_t leaves = std::ssize(tree) / 2;
        for (int64_t left = leaves + steps.begin, right = leaves + steps.end; left < right; left /= 2, right /= 2) {
            if (left % 2 == 1) visit(tree[left++]);
            if (right % 2 == 1) visit(tree[--right]);
        }
    }

    Tree beginning_;
    Tree covering_;
    std::vector<const Intervals*> conflicts_;
};

}  // namespace

// The planner is greedy by size: the largest request goes first, each into the lowest gap that is free for its whole
// lifetime.
MemoryPlan planMemory(std::span<const Lifetime> lifetimes, int64_t blockLimit) {
    std::vector<size_t> order(lifetimes.size());
    std::iota(order.begin(), order.end(), 0);
    std::erase_if(order, [&](size_t i) { return lifetimes[i].bytes == 0; });
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return lifetimes[i].bytes; });

    // Only the steps at which a lifetime begins matter for overlaps, so the trees are indexed by those.
    std::vector<int> starts(order.size());
    std::ranges::transform(order, starts.begin(), [&](size_t i) { return lifetimes[i].first; });
    std::ranges::sort(starts);

    MemoryPlan plan{std::vector<MemoryPlan::Place>(lifetimes.size()), std::vector<int64_t>(lifetimes.empty() ? 0 : 1)};
    std::vector<Block> blocks;
    for (const size_t i : order) {
        const int64_t bytes = roundUp(lifetimes[i].bytes, MemoryPlan::kAlignment);
        const Interval steps{std::ranges::lower_bound(starts, lifetimes[i].first) - starts.begin(),
                             std::ranges::upper_bound(starts, lifetimes[i].last) - starts.begin()};
        auto& [block, offset] = plan.places[i];
        for (;; ++block) {
            if (block == std::ssize(blocks)) blocks.emplace_back(starts.size());
            offset = blocks[block].findRoom(steps, bytes);
            if (offset == 0 || bytes <= blockLimit - offset) break;
        }
        blocks[block].take(steps, {offset, offset + bytes});
        plan.blockBytes.resize(blocks.size());
        plan.blockBytes[block] = std::max(plan.blockBytes[block], offset + bytes);
    }
    return plan;
}

}  // namespace minnow::impl
