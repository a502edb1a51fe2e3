#include "quantizer/ranges.hpp"

#include <algorithm>
#include <numeric>

#include "core/base/integers.hpp"

namespace minnow::impl::quantizer {

float fakeQuantize(float x, const QuantParams& params) {
    return std::rint(std::clamp(x / params.scale, -params.zeroPoint, 255 - params.zeroPoint)) * params.scale;
}

void RangeObserver::widen(const Tensor& values) {
    float& peak = peaks_.emplace_back();
    for (const float x : std::span(values.data<float>(), values.count())) {
        if (!std::isfinite(x)) continue;
        min_ = std::min(min_, std::max(x, lowest_));
        max_ = std::max(max_, x);
        peak = std::max({peak, x, -std::max(x, lowest_)});
    }
}

void RangeObserver::count(const Tensor& values) {
    const float all = maxMagnitude();
    for (const float x : std::span(values.data<float>(), values.count())) {
        if (x != 0 && x >= min_ && x <= max_)
            counts_[std::min(static_cast<int64_t>(std::abs(x) / all * kBins), kBins - 1)] += 1;
    }
}

QuantParams RangeObserver::paramsWithin(int64_t bins) const {
    const float bound = maxMagnitude() * static_cast<float>(bins) / kBins;
    const float low = std::max(min_, -bound);
    const float range = std::min(max_, bound) - low;
    if (range < 0x1p-40F) return {1.0F / 255, 0};  // Nothing but zeros was seen.
    return {range / 255, std::rint(-low / range * 255)};
}

double RangeObserver::divergence(int64_t bins) const {
    const auto levels = std::clamp<int64_t>(
        std::lround(maxMagnitude() * static_cast<float>(bins) / kBins / paramsWithin(bins).scale), 1, bins);
    const double total = std::reduce(counts_.begin(), counts_.end());
    const double clipped = std::reduce(counts_.begin() + bins, counts_.end());
    double sum = 0;
    for (int64_t level = 0; level < levels; ++level) {
        const int64_t first = partStart(bins, levels, level);
        const std::span shared(counts_.data() + first, partStart(bins, levels, level + 1) - first);
        // A quantization level spreads its count evenly over those of its bins that are not empty.
        const auto filled = static_cast<double>(std::ranges::count_if(shared, [](double count) { return count > 0; }));
        const double q = std::max(std::reduce(shared.begin(), shared.end()) / std::max(filled, 1.0), 1e-4) /
                         std::max(total - clipped, 1.0);
        for (const double& count : shared) {
            const double p = (count + (&count == &counts_[bins - 1] ? clipped : 0)) / total;
            if (p > 0) sum += p * std::log(p / q);
        }
    }
    return sum;
}

QuantParams RangeObserver::params(const Options& options) const {
    const double total = std::reduce(counts_.begin(), counts_.end());
    int64_t bins = kBins;
    if (options.method == Method::Percentile) {
        for (double clipped = 0;
             bins > 1 && total > 0 &&
             (clipped += counts_[bins - 1]) <= total * (1 - options.percentile.value_or(99.999) / 100);)
            --bins;
    } else if (options.method == Method::Kl && total > 0) {
        double minLoss = INFINITY;
        double clipped = 0;
        // Clipping nearly everything would look like no loss at all, so the search clips at most a thousandth of the
        // values. It also never clips below the median sample's peak. What most samples reach is no outlier, and a
        // transformer depends on a few such values.
        std::vector<float> peaks = peaks_;
        std::ranges::sort(peaks);
        const auto minBins =
            std::max<int64_t>(256, std::lround(peaks[(peaks.size() - 1) / 2] / maxMagnitude() * kBins));
        for (int64_t candidate = kBins; candidate >= minBins && clipped <= total / 1000; candidate -= 8) {
            if (const double loss = divergence(candidate); loss < minLoss)
                std::tie(minLoss, bins) = std::pair(loss, candidate);
            clipped += std::reduce(counts_.begin() + candidate - 8, counts_.begin() + candidate);
        }
    }
    return paramsWithin(bins);
}

}  // namespace minnow::impl::quantizer
