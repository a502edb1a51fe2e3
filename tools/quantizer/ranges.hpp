#pragma once

#include <cmath>

#include "quantizer/options.hpp"

namespace minnow::impl::quantizer {

/// Unsigned bytes, for the floats (byte - zero) * scale.
struct Steps {
    float scale = 1;
    float zero = 0;

    float rounded(float x) const;
};

/// What the finite values of one activation span, over all samples.
class Span {
public:
    /// Values below `lowest` may as well be that.
    explicit Span(float lowest = -INFINITY) : lowest_(lowest) {}

    void widen(const Tensor& values);
    /// After all have widened it. Only a percentile or KL needs that.
    void count(const Tensor& values);
    Steps steps(const Options& options) const;

private:
    static constexpr int64_t kBins = 2048;

    float largest() const { return std::max(-least_, most_); }
    /// The steps that cover the sizes in the first so many bins.
    Steps stepsWithin(int64_t bins) const;
    /// From the sizes that occur, with those beyond the bins clipped, to what their steps make of them.
    double divergence(int64_t bins) const;

    float lowest_;
    float least_ = 0;
    float most_ = 0;
    std::vector<float> peaks_;                                 ///< The largest size in each sample.
    std::vector<double> counts_ = std::vector<double>(kBins);  ///< Of the sizes. 0 is exact in any case, and left out.
};

}  // namespace minnow::impl::quantizer
