// The real FFT of one length, as a sequence of calls of the FFT microkernels. It works on signals that lie side by
// side, so that vectors run across them. ops/fft.cpp brings a tensor's frames into that form.

#pragma once

#include <vector>

#include "backend/cpu/microkernels/fft.hpp"

namespace minnow::impl::cpu {

/// A real signal of even length is transformed as a complex one of half the length. A length with a prime factor above
/// 7 becomes a convolution of a length without one, by Bluestein's algorithm.
class FftPlan {
public:
    FftPlan(const Microkernels& microkernels, int64_t length, bool isInverse);

    /// Returns the floats of scratch for `width` signals, which are at most a vector's lanes.
    int64_t scratch(int64_t width) const { return 4 * planeSize(width); }

    /// Transforms the signals at the start of the scratch, and returns the results, which lie in the scratch too. Both
    /// are matrices with a column for each signal, and a row for each sample or for each half of a complex bin.
    const float* run(float* scratch, int64_t width) const;

private:
    class Buffers;

    int64_t planeSize(int64_t width) const;
    void planBluestein();
    void planMirroring();
    /// Both return the complex DFT of x: of the length of `roots_`, and of the length `size_`.
    Signals runPasses(Signals x, Buffers& buffers) const;
    Signals transform(Signals x, Buffers& buffers) const;
    /// Returns x * factors, padded with zeros to `size` elements.
    Signals weighted(Signals x, const std::vector<Complex>& factors, int64_t size, Buffers& buffers) const;

    const Microkernels& microkernels_;
    int64_t length_;
    bool isInverse_;
    int64_t size_;  ///< This is the length of the complex transform.
    std::vector<int64_t> radices_;
    std::vector<Complex> roots_;
    std::vector<Complex> chirp_;  ///< It is empty unless the plan uses Bluestein's algorithm.
    std::vector<Complex> chirpSpectrum_;
    std::vector<Complex> direct_;  ///< These two take the complex transform's spectrum to the real one's, or back.
    std::vector<Complex> mirrored_;
};

}  // namespace minnow::impl::cpu
