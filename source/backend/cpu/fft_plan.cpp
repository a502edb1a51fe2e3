#include "backend/cpu/fft_plan.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <utility>

#include "core/base/integers.hpp"

namespace minnow::impl::cpu {
namespace {

/// Returns the radices whose product is `size`, or nothing if it has a prime factor above 7.
std::optional<std::vector<int64_t>> radicesOf(int64_t size) {
    std::vector<int64_t> radices;
    for (const int64_t radix : {4, 5, 7, 3, 2}) {
        for (; size % radix == 0; size /= radix) radices.push_back(radix);
    }
    return size == 1 ? std::optional(radices) : std::nullopt;
}

double angleOf(int64_t k, int64_t size) {
    return 2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(size);
}
Complex complexOf(double real, double imaginary) { return {static_cast<float>(real), static_cast<float>(imaginary)}; }
Complex rootOf(int64_t k, int64_t size) { return complexOf(std::cos(angleOf(k, size)), -std::sin(angleOf(k, size))); }

/// Swapping the parts before and after a DFT inverts it, but for the division by its length.
Signals swapped(Signals x) { return {x.imaginary, x.real, x.step}; }

}  // namespace

/// The two halves of the scratch, of which each step reads one and writes the other. The input is in the first.
class FftPlan::Buffers {
public:
    Buffers(float* scratch, int64_t plane, int64_t width)
        : current_(scratch), other_(scratch + 2 * plane), plane_(plane), width_(width) {}

    int64_t width() const { return width_; }
    /// These see the current half with the parts of each number in adjacent rows, or in planes of their own.
    Signals interleaved() const { return {current_, current_ + width_, 2 * width_}; }
    Signals planar() const { return {current_, current_ + plane_, width_}; }

    Buffers& next() {
        std::swap(current_, other_);
        return *this;
    }

private:
    float* current_;
    float* other_;
    int64_t plane_;
    int64_t width_;
};

FftPlan::FftPlan(const Microkernels& microkernels, int64_t length, bool isInverse)
    : microkernels_(microkernels),
      length_(length),
      isInverse_(isInverse),
      size_(length % 2 == 0 ? length / 2 : length) {
    int64_t smooth = radicesOf(size_) ? size_ : roundUp(2 * size_ - 1, 4);
    while (!radicesOf(smooth)) smooth += 4;
    radices_ = *radicesOf(smooth);
    for (int64_t k = 0; k < smooth; ++k) roots_.push_back(rootOf(k, smooth));
    if (smooth != size_) planBluestein();
    planMirroring();
}

// The slack also keeps the planes of a power of two out of each other's cache sets.
int64_t FftPlan::planeSize(int64_t width) const { return roundUp((std::ssize(roots_) + 1) * width, 16) + 16; }

// With c[k] = e^(-pi I k^2 / size), the DFT of x is c times the convolution of x c with the conjugate of c.
void FftPlan::planBluestein() {
    const int64_t smooth = std::ssize(roots_);
    std::vector<float> memory(scratch(1));
    Buffers buffers(memory.data(), planeSize(1), 1);
    const Signals filter = buffers.planar();
    for (int64_t k = 0; k < size_; ++k) {
        chirp_.push_back(rootOf(k * k % (2 * size_), 2 * size_));
        filter.real[k] = filter.real[(smooth - k) % smooth] = chirp_[k].real / static_cast<float>(smooth);
        filter.imaginary[k] = filter.imaginary[(smooth - k) % smooth] =
            -chirp_[k].imaginary / static_cast<float>(smooth);
    }
    const Signals spectrum = runPasses(filter, buffers);
    for (int64_t k = 0; k < smooth; ++k) chirpSpectrum_.push_back({spectrum.real[k], spectrum.imaginary[k]});
}

// The spectrum of the even samples is the symmetric part of the complex one, and that of the odd samples is the rest.
// The inverse of an odd length instead doubles each bin that stands for its mirror image too.
void FftPlan::planMirroring() {
    const double scale = isInverse_ ? 1 / static_cast<double>(length_) : 0.5;
    const double sign = isInverse_ ? 1 : -1;
    for (int64_t k = 0; k <= length_ / 2; ++k) {
        if (length_ % 2 == 1) {
            direct_.push_back(complexOf(k == 0 ? scale : 2 * scale, 0));
            continue;
        }
        const double sine = std::sin(angleOf(k, length_));
        const double cosine = 2 * k == size_ ? 0 : std::cos(angleOf(k, length_));
        direct_.push_back(complexOf(scale * (1 - sine), scale * sign * cosine));
        mirrored_.push_back(complexOf(scale * (1 + sine), -scale * sign * cosine));
    }
}

// Each pass makes the signals shorter by its radix, and puts that many times more of them side by side. So after the
// first passes, even a single signal fills the vectors.
Signals FftPlan::runPasses(Signals x, Buffers& buffers) const {
    int64_t done = 1;
    for (const int64_t radix : radices_) {
        Signals y = buffers.next().planar();
        y.step *= done;
        microkernels_.fft->pass({x, y, radix, std::ssize(roots_) / done / radix, roots_.data(), done});
        x = {y.real, y.imaginary, y.step * radix};
        done *= radix;
    }
    return radices_.empty() ? x : buffers.planar();
}

Signals FftPlan::weighted(Signals x, const std::vector<Complex>& factors, int64_t size, Buffers& buffers) const {
    const Signals y = buffers.next().planar();
    microkernels_.fft->mix({x, y, std::ssize(factors), factors.data()});
    for (float* plane : {y.real, y.imaginary})
        std::fill(plane + std::ssize(factors) * y.step, plane + size * y.step, 0.0F);
    return y;
}

Signals FftPlan::transform(Signals x, Buffers& buffers) const {
    if (chirp_.empty()) return runPasses(x, buffers);
    const int64_t smooth = std::ssize(roots_);
    x = runPasses(weighted(x, chirp_, smooth, buffers), buffers);
    x = swapped(runPasses(swapped(weighted(x, chirpSpectrum_, smooth, buffers)), buffers));
    return weighted(x, chirp_, size_, buffers);
}

const float* FftPlan::run(float* scratch, int64_t width) const {
    Buffers buffers(scratch, planeSize(width), width);
    const bool isEven = length_ % 2 == 0;
    Signals x = isEven || isInverse_ ? buffers.interleaved() : buffers.planar();
    if (isInverse_) {
        // These bins are their own mirror images, so their imaginary parts add nothing to a real signal.
        std::fill_n(x.imaginary, width, 0.0F);
        if (!isEven) return transform(swapped(weighted(x, direct_, size_, buffers)), buffers).imaginary;
        std::fill_n(x.imaginary + size_ * x.step, width, 0.0F);
        microkernels_.fft->mix({x, buffers.next().planar(), size_, direct_.data(), mirrored_.data(), size_});
        x = swapped(transform(swapped(buffers.planar()), buffers));
    } else {
        if (!isEven) std::fill_n(x.imaginary, size_ * width, 0.0F);
        x = transform(x, buffers);
    }
    const Signals y = buffers.next().interleaved();
    if (isEven && !isInverse_) {
        microkernels_.fft->mix({x, y, size_ + 1, direct_.data(), mirrored_.data(), size_, size_});
        return y.real;
    }
    const int64_t count = isInverse_ ? size_ : length_ / 2 + 1;
    microkernels_.copy({{{x.real, x.step, 1}}, y.real, y.step, count, width});
    microkernels_.copy({{{x.imaginary, x.step, 1}}, y.imaginary, y.step, count, width});
    return y.real;
}

}  // namespace minnow::impl::cpu
