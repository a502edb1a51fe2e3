// The contracts of the microkernels of the fast Fourier transform (FFT). They transform up to a vector of signals at
// once, which lie side by side.
//
// They always move whole vectors. Each array thus needs a vector of slack at its end, and no output may be an input.

#pragma once

#include "backend/cpu/microkernels.hpp"

namespace minnow::impl::cpu {

struct Complex {
    float real;
    float imaginary;
};

/// Element k of signal i is real[k * step + i] and imaginary[k * step + i].
struct Signals {
    float* real;
    float* imaginary;
    int64_t step;
};

/// One pass of Stockham's FFT, with a radix R of 2, 3, 4, 5 or 7. For each p < count, j < R and i < width:
///     y[R p + j, i] = roots[p j rootStep] * sum_k x[p + count k, i] * e^(-2 pi I j k / R)
/// The width is y's step, and roots[count * rootStep] is e^(-2 pi I / R).
struct FftPass {
    Signals x;
    Signals y;
    int64_t radix;
    int64_t count;
    const Complex* roots;
    int64_t rootStep;
};

/// For each k < count, where indices into x wrap at `period`, and without the second term if `mirrored` is null:
///     y[k] = direct[k] * x[k] + mirrored[k] * conj(x[mirror - k])
struct FftMix {
    Signals x;
    Signals y;
    int64_t count;
    const Complex* direct;
    const Complex* mirrored = nullptr;
    int64_t mirror = 0;
    int64_t period = -1;
};

struct FftKernels {
    void (*pass)(const FftPass&);
    void (*mix)(const FftMix&);
};

}  // namespace minnow::impl::cpu
