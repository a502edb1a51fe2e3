// The reference kernel of NonMaxSuppression: greedy NMS for each batch and class. It always runs on the host, since the
// size of its result depends on the data.

#include <algorithm>
#include <array>

#include "core/ops/reference/kernels.hpp"

namespace minnow::impl::reference {
namespace {

/// A box computes its IoU in float, so that an IoU that is exactly at a float threshold does not count as above it.
struct Box {
    Box(const Tensor& boxes, int64_t index) {
        for (int axis = 0; axis < 2; ++axis) {
            const auto one = static_cast<float>(boxes.real(4 * index + axis));
            const auto other = static_cast<float>(boxes.real(4 * index + 2 + axis));
            low[axis] = std::min(one, other);
            high[axis] = std::max(one, other);
        }
    }

    float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

    float iou(const Box& other) const {
        float shared = 1;
        for (int axis = 0; axis < 2; ++axis)
            shared *= std::max(std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]), 0.0F);
        return shared > 0 ? shared / (area() + other.area() - shared) : 0;
    }

    std::array<float, 2> low{};
    std::array<float, 2> high{};
};

}  // namespace

void kernel(const NonMaxSuppression& /*op*/, Inputs inputs, Tensor& y) {
    const Tensor& scores = *inputs[1];
    const int64_t classes = scores.sizes()[1];
    const Lines lines(scores, 2);
    Sizes rows;
    for (int64_t line = 0; line < lines.count(); ++line) {
        std::vector<std::pair<double, int64_t>> candidates;
        for (int64_t i = 0; i < lines.size; ++i) {
            const double score = scores.real(lines.at(line, i));
            if (score > inputs[4]->real(0)) candidates.emplace_back(-score, i);
        }
        std::ranges::sort(candidates);
        std::vector<Box> taken;
        for (const auto& [score, i] : candidates) {
            if (std::ssize(taken) >= inputs[2]->integer(0)) break;
            const Box box(*inputs[0], line / classes * lines.size + i);
            const double iouThreshold = inputs[3]->real(0);
            if (std::ranges::any_of(taken, [&](const Box& other) { return box.iou(other) > iouThreshold; })) continue;
            taken.push_back(box);
            rows.insert(rows.end(), {line / classes, line % classes, i});
        }
    }
    y.assign(Tensor::ofIntegers(DataType::Int64, {std::ssize(rows) / 3, 3}, rows));
}

}  // namespace minnow::impl::reference
