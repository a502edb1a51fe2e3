// Chooses the uint8 scale and zero point of an activation from the values that calibration observes. The range is the
// minimum and maximum, a percentile, or the one that minimizes the KL divergence of a histogram.

#pragma once

#include <cmath>

#include "core/tensor/quant_params.hpp"
#include "quantizer/options.hpp"

namespace minnow::impl::quantizer {

/// Returns x after quantizing it to uint8 with these parameters, and dequantizing it.
float fakeQuantize(float x, const QuantParams& params);

/// This class observes the range and the histogram of one activation's finite values, over all samples.
class RangeObserver {
public:
    /// Values below `lowest` are treated as `lowest`, since their reader cannot tell them apart.
    explicit RangeObserver(float lowest = -INFINITY) : lowest_(lowest) {}

    void widen(const Tensor& values);
    /// Adds values to the histogram, after widen() has seen all samples. Only the percentile and KL methods need this.
    void count(const Tensor& values);
    QuantParams params(const Options& options) const;

private:
    static constexpr int64_t kBins = 2048;

    float maxMagnitude() const { return std::max(-min_, max_); }
    /// Returns the parameters that cover the magnitudes in the first `bins` bins.
    QuantParams paramsWithin(int64_t bins) const;
    /// Returns the KL divergence between the histogram, clipped to the first `bins` bins, and its quantized form.
    double divergence(int64_t bins) const;

    float lowest_;
    float min_ = 0;
    float max_ = 0;
    std::vector<float> peaks_;  ///< This holds the largest magnitude in each sample.
    /// This is the histogram of the magnitudes. It leaves out 0, which is always exact.
    std::vector<double> counts_ = std::vector<double>(kBins);
};

}  // namespace minnow::impl::quantizer
