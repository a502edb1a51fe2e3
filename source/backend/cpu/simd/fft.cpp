// The microkernels of the FFT: the butterflies of one pass, and the pointwise products around the passes. Where signals
// fill only part of a vector, the stores ascend, so each overwrites the surplus lanes of the one before.

#include "backend/cpu/microkernels/fft.hpp"

#include "backend/cpu/simd/microkernel_table.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {
namespace {

struct Complexes {
    Floats real;
    Floats imaginary;

    MINNOW_INLINE static Complexes at(const Signals& x, int64_t offset) {
        return {load(x.real + offset), load(x.imaginary + offset)};
    }
    MINNOW_INLINE void storeAt(const Signals& y, int64_t offset) const {
        store(y.real + offset, real);
        store(y.imaginary + offset, imaginary);
    }

    MINNOW_INLINE Complexes operator+(Complexes b) const { return {real + b.real, imaginary + b.imaginary}; }
    MINNOW_INLINE Complexes operator-(Complexes b) const { return {real - b.real, imaginary - b.imaginary}; }
    MINNOW_INLINE Complexes operator*(float b) const { return {real * b, imaginary * b}; }
    MINNOW_INLINE Complexes operator*(Complex b) const {
        return {real * b.real - imaginary * b.imaginary, real * b.imaginary + imaginary * b.real};
    }
    MINNOW_INLINE Complexes timesI() const { return {-imaginary, real}; }
    MINNOW_INLINE Complexes conjugate() const { return {real, -imaginary}; }
};

/// Replaces x by its DFT. unit[k] is e^(-2 pi I k / Radix).
template <int Radix>
MINNOW_INLINE void butterfly(Complexes (&x)[Radix], const Complex (&unit)[Radix]) {
    if constexpr (Radix == 2) {
        const Complexes sum = x[0] + x[1];
        x[1] = x[0] - x[1];
        x[0] = sum;
    } else if constexpr (Radix == 4) {
        const Complexes even[] = {x[0] + x[2], x[0] - x[2]};
        const Complexes odd[] = {x[1] + x[3], (x[1] - x[3]).timesI()};
        x[0] = even[0] + odd[0];
        x[1] = even[1] - odd[1];
        x[2] = even[0] - odd[0];
        x[3] = even[1] + odd[1];
    } else {
        // The elements k and Radix - k have conjugate roots, so their sum meets the cosines and their difference the
        // sines.
        constexpr int kHalf = Radix / 2;
        const Complexes first = x[0];
        Complexes sums[kHalf];
        Complexes differences[kHalf];
        MINNOW_UNROLL
        for (int k = 1; k <= kHalf; ++k) {
            sums[k - 1] = x[k] + x[Radix - k];
            differences[k - 1] = x[k] - x[Radix - k];
            x[0] = x[0] + sums[k - 1];
        }
        MINNOW_UNROLL
        for (int j = 1; j <= kHalf; ++j) {
            Complexes even = first + sums[0] * unit[j].real;
            Complexes odd = differences[0] * unit[j].imaginary;
            MINNOW_UNROLL
            for (int k = 2; k <= kHalf; ++k) {
                even = even + sums[k - 1] * unit[j * k % Radix].real;
                odd = odd + differences[k - 1] * unit[j * k % Radix].imaginary;
            }
            x[j] = even + odd.timesI();
            x[Radix - j] = even - odd.timesI();
        }
    }
}

template <int Radix>
void butterflies(const FftPass& given) {
    const FftPass pass = given;  // The pass is copied so that no store can alias it.
    const int64_t width = pass.y.step;
    // The last vector of a wide row overlaps the one before it.
    const int64_t lastVector = width > kLanes ? width - kLanes : 0;
    Complex unit[Radix];
    for (int k = 0; k < Radix; ++k) unit[k] = pass.roots[k * pass.count * pass.rootStep];
    for (int64_t p = 0; p < pass.count; ++p) {
        Complex twiddles[Radix];
        MINNOW_UNROLL
        for (int j = 1; j < Radix; ++j) twiddles[j] = pass.roots[p * j * pass.rootStep];
        for (int64_t vector = 0; vector < width; vector += kLanes) {
            const int64_t i = minOf(vector, lastVector);
            Complexes x[Radix];
            MINNOW_UNROLL
            for (int k = 0; k < Radix; ++k) x[k] = Complexes::at(pass.x, (p + pass.count * k) * pass.x.step + i);
            butterfly(x, unit);
            MINNOW_UNROLL
            for (int j = 0; j < Radix; ++j)
                (j == 0 || p == 0 ? x[j] : x[j] * twiddles[j]).storeAt(pass.y, (Radix * p + j) * width + i);
        }
    }
}

void fftPass(const FftPass& pass) {
    switch (pass.radix) {
        case 2: return butterflies<2>(pass);
        case 3: return butterflies<3>(pass);
        case 4: return butterflies<4>(pass);
        case 5: return butterflies<5>(pass);
        default: return butterflies<7>(pass);
    }
}

void fftMix(const FftMix& given) {
    const FftMix mix = given;
    const auto element = [&](int64_t k)
                             MINNOW_LAMBDA { return Complexes::at(mix.x, (k == mix.period ? 0 : k) * mix.x.step); };
    for (int64_t k = 0; k < mix.count; ++k) {
        Complexes y = element(k) * mix.direct[k];
        if (mix.mirrored) y = y + element(mix.mirror - k).conjugate() * mix.mirrored[k];
        y.storeAt(mix.y, k * mix.y.step);
    }
}

}  // namespace

const FftKernels kFftKernels{fftPass, fftMix};

}  // namespace minnow::impl::cpu::MINNOW_ISA
