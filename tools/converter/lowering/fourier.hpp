// Lowers the discrete Fourier transform (DFT) and the short-time one (STFT) onto RealFft, or onto Dft if the signal is
// complex or the length is dynamic. A signal's last axis has the size 1 for real numbers, or 2 for complex ones. A real
// signal's spectrum mirrors its first half, and `oneSided` keeps only that half.

#pragma once

#include "converter/lowering/composite.hpp"

namespace minnow::impl::converter {

/// Transforms x along `axis`, after cropping or zero-padding it to `length`.
Var fourierTransform(Var x, int64_t axis, const std::optional<Var>& length, bool inverse, bool oneSided);

/// Transforms frames of `length` samples, `step` apart, of x [batch, samples, 1 or 2]. The result is
/// [batch, frames, bins, 2].
Var shortTimeFourierTransform(Var x, Var step, Var length, const std::optional<Var>& window, bool oneSided);

}  // namespace minnow::impl::converter
