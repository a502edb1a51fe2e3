// The kernel of NonMaxSuppression: greedy NMS for each batch and class. It always runs on the host, since the size of
// its result depends on the data, so this is the only one.

#include <algorithm>
#include <array>

#include "core/ops/reference/kernels.hpp"

namespace minnow::impl::reference {
namespace {

/// The boxes that one class has taken so far. They lie in groups, so that a candidate meets a vector of them at once.
class TakenBoxes {
public:
    int64_t count() const { return count_; }
    void clear() {
        groups_.clear();
        count_ = 0;
    }

    /// Takes the box unless its IoU with one of the others is above the threshold, and returns whether it did. The IoU
    /// is a float, so that one which is exactly at the threshold does not count as above it.
    bool take(const float* corners, float threshold) {
        const auto [top, bottom] = std::minmax(corners[0], corners[2]);
        const auto [left, right] = std::minmax(corners[1], corners[3]);
        const float area = (bottom - top) * (right - left);
        for (const Group& group : groups_) {
            const Four shared =
                overlap(group.top, group.bottom, top, bottom) * overlap(group.left, group.right, left, right);
            const auto isAbove = (shared > 0 ? shared / (area + group.area - shared) : 0) > threshold;
            const auto halves = std::bit_cast<std::array<uint64_t, 2>>(isAbove);
            if ((halves[0] | halves[1]) != 0) return false;
        }
        // The unused lanes of a group are empty boxes, whose IoU is 0.
        if (count_ % 4 == 0) groups_.emplace_back();
        Group& group = groups_.back();
        const int64_t lane = count_++ % 4;
        group.top[lane] = top;
        group.bottom[lane] = bottom;
        group.left[lane] = left;
        group.right[lane] = right;
        group.area[lane] = area;
        return true;
    }

private:
    using Four [[gnu::vector_size(16)]] = float;
    struct Group {
        Four top;
        Four bottom;
        Four left;
        Four right;
        Four area;
    };

    static Four overlap(Four lows, Four highs, float low, float high) {
        const Four length = (highs < high ? highs : high) - (lows > low ? lows : low);
        return length < 0 ? 0 : length;
    }

    std::vector<Group> groups_;
    int64_t count_ = 0;
};

using Candidate = std::pair<float, int64_t>;  ///< This is the negated score and the box, so that the best sorts first.

/// Sorts at least the next few of the candidates from `first` on, and returns where the sorted ones end. Sorting in
/// growing batches skips the many that a limit on the boxes leaves unvisited.
int64_t sortMore(std::vector<Candidate>& candidates, int64_t first) {
    const int64_t end = std::min(2 * first + 128, std::ssize(candidates));
    std::nth_element(candidates.begin() + first, candidates.begin() + end, candidates.end());
    std::sort(candidates.begin() + first, candidates.begin() + end);
    return end;
}

}  // namespace

void kernel(const NonMaxSuppression& op, Inputs inputs, Tensor& y) {
    for (const size_t i : {0, 1}) {
        if (inputs[i]->type() == DataType::Float32) continue;
        const Tensor floats = compute(Elementwise{Function::Cast}, inputs.subspan(i, 1));
        std::vector others(inputs.begin(), inputs.end());
        others[i] = &floats;
        return kernel(op, others, y);
    }
    const int64_t classes = inputs[1]->sizes()[1];
    const Lines lines(*inputs[1], 2);
    const int64_t maxBoxes = inputs[2]->integer(0);
    const auto iouThreshold = static_cast<float>(inputs[3]->real(0));
    const auto scoreThreshold = static_cast<float>(inputs[4]->real(0));
    Sizes rows;
    std::vector<Candidate> candidates;
    TakenBoxes taken;
    for (int64_t line = 0; line < lines.count(); ++line) {
        const std::span scores(inputs[1]->data<float>() + line * lines.size, lines.size);
        const float* boxes = inputs[0]->data<float>() + line / classes * lines.size * 4;
        const auto passes = [=](float score) { return score > scoreThreshold; };
        candidates.clear();
        for (auto at = scores.begin(); (at = std::find_if(at, scores.end(), passes)) != scores.end(); ++at)
            candidates.emplace_back(-*at, at - scores.begin());
        taken.clear();
        for (int64_t i = 0, sorted = 0; i < std::ssize(candidates) && taken.count() < maxBoxes; ++i) {
            if (i == sorted) sorted = sortMore(candidates, sorted);
            const int64_t box = candidates[i].second;
            if (taken.take(boxes + 4 * box, iouThreshold))
                rows.insert(rows.end(), {line / classes, line % classes, box});
        }
    }
    y.resize(std::array<int64_t, 2>{std::ssize(rows) / 3, 3});
    std::ranges::copy(rows, y.data<int64_t>());
}

}  // namespace minnow::impl::reference
