// The kernel of Dft: a mixed-radix fast Fourier transform (FFT) in double, for any length. No backend has another.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/ops/reference/kernels.hpp"

namespace minnow::impl::reference {
namespace {

/// This is the real and the imaginary part. std::complex would test each product for a NaN.
using Complex [[gnu::vector_size(16)]] = double;
using Signal = std::vector<Complex>;

Complex timesI(Complex a) { return Complex{-a[1], a[0]}; }
Complex times(Complex a, Complex b) { return a * b[0] + Complex{a[1], a[0]} * Complex{-b[1], b[1]}; }
Complex conjugate(Complex a) { return a * Complex{1, -1}; }

/// Returns e^(-2 pi i k / size).
Complex rootOfUnity(int64_t k, int64_t size) {
    const double angle = -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(size);
    return Complex{std::cos(angle), std::sin(angle)};
}

/// The forward transform of one length, by Stockham's algorithm, which needs no reordering. A stage takes time in
/// proportion to its radix.
class MixedRadixFft {
public:
    explicit MixedRadixFft(int64_t size) : roots_(size), other_(size) {
        for (int64_t k = 0; k < size; ++k) roots_[k] = rootOfUnity(k, size);
    }

    /// Returns 4 if it divides `length`, and otherwise the smallest prime that does.
    static int64_t radixOf(int64_t length) {
        if (length % 4 == 0) return 4;
        for (int64_t radix = 2; radix * radix <= length; ++radix) {
            if (length % radix == 0) return radix;
        }
        return length;
    }

    void run(Signal& x) {
        const int64_t size = std::ssize(roots_);
        for (int64_t done = 1, radix = 0; done < size; done *= radix) {
            radix = radixOf(size / done);
            const int64_t apart = size / radix;
            for (int64_t first = 0; first < apart; first += done) {
                const Complex* from = x.data() + first;
                Complex* to = other_.data() + first * radix;
                radix == 4 ? butterfliesOfFour(from, apart, first, done, to)
                           : butterflies(radix, from, apart, first, done, to);
            }
            x.swap(other_);
        }
    }

private:
    /// Sets y[k * count + i] to w^(k turn) times term k of the transform of x[i], x[apart + i], ..., for each i <
    /// count.
    void butterflies(int64_t radix, const Complex* x, int64_t apart, int64_t turn, int64_t count, Complex* y) const {
        for (int64_t k = 0; k < radix; ++k, y += count) {
            for (int64_t i = 0; i < count; ++i) {
                Complex sum = x[i];
                for (int64_t j = 1, power = k; j < radix; ++j, power += power + k < radix ? k : k - radix)
                    sum += times(x[j * apart + i], roots_[power * apart]);
                y[i] = times(sum, roots_[k * turn]);
            }
        }
    }

    void butterfliesOfFour(const Complex* x, int64_t apart, int64_t turn, int64_t count, Complex* y) const {
        const Complex turns[] = {roots_[turn], roots_[2 * turn], roots_[3 * turn]};
        for (int64_t i = 0; i < count; ++i) {
            const Complex evenSum = x[i] + x[2 * apart + i];
            const Complex evenDifference = x[i] - x[2 * apart + i];
            const Complex oddSum = x[apart + i] + x[3 * apart + i];
            const Complex oddDifference = timesI(x[apart + i] - x[3 * apart + i]);
            y[i] = evenSum + oddSum;
            y[count + i] = times(evenDifference - oddDifference, turns[0]);
            y[2 * count + i] = times(evenSum - oddSum, turns[1]);
            y[3 * count + i] = times(evenDifference + oddDifference, turns[2]);
        }
    }

    Signal roots_;
    Signal other_;
};

/// Bluestein's algorithm, for a length with a large prime factor: the transform is a convolution with a chirp, which
/// FFTs of a power of two compute.
class ChirpFft {
public:
    explicit ChirpFft(int64_t size)
        : chirp_(size),
          filter_(std::bit_ceil(static_cast<uint64_t>(2 * size - 1))),
          padded_(filter_.size()),
          fft_(std::ssize(filter_)) {
        const int64_t length = std::ssize(filter_);
        for (int64_t k = 0, square = 0; k < size; square = (square + 2 * k + 1) % (2 * size), ++k) {
            chirp_[k] = rootOfUnity(square, 2 * size);
            filter_[k] = filter_[(length - k) % length] = conjugate(chirp_[k]) / static_cast<double>(length);
        }
        fft_.run(filter_);
    }

    static bool suits(int64_t size) {
        constexpr int64_t kLargeRadix = 48;
        while (size > 1 && MixedRadixFft::radixOf(size) < kLargeRadix) size /= MixedRadixFft::radixOf(size);
        return size > 1;
    }

    void run(Signal& x) {
        std::fill(std::ranges::transform(x, chirp_, padded_.begin(), times).out, padded_.end(), Complex{});
        fft_.run(padded_);
        for (size_t k = 0; k < padded_.size(); ++k) padded_[k] = conjugate(times(padded_[k], filter_[k]));
        fft_.run(padded_);
        for (size_t k = 0; k < x.size(); ++k) x[k] = times(conjugate(padded_[k]), chirp_[k]);
    }

private:
    Signal chirp_;
    Signal filter_;
    Signal padded_;
    MixedRadixFft fft_;
};

/// The inverse transform is the conjugate of the forward transform of the conjugate.
template <class Fft>
void transformAll(const Dft& op, const Tensor& x, Tensor& y, int64_t size) {
    const Complex sign{1, op.inverse ? -1.0 : 1.0};
    const Complex scale = sign / (op.inverse ? static_cast<double>(size) : 1);
    const bool isFloat32 = x.type() == DataType::Float32;
    const auto load = [&](int64_t i) { return isFloat32 ? x.data<float>()[i] : x.real(i); };
    const auto store = [&](int64_t i, double value) {
        if (!isFloat32) return y.setReal(i, value);
        y.data<float>()[i] = static_cast<float>(value);
    };
    Fft fft(size);
    Signal signal(size);
    for (int64_t start = 0; start < y.count(); start += 2 * size) {
        for (int64_t k = 0; k < size; ++k) signal[k] = Complex{load(start + 2 * k), load(start + 2 * k + 1)} * sign;
        fft.run(signal);
        for (int64_t k = 0; k < size; ++k) {
            store(start + 2 * k, signal[k][0] * scale[0]);
            store(start + 2 * k + 1, signal[k][1] * scale[1]);
        }
    }
}

}  // namespace

void kernel(const Dft& op, Inputs inputs, Tensor& y) {
    const int64_t size = y.sizes().end()[-2];
    (ChirpFft::suits(size) ? transformAll<ChirpFft> : transformAll<MixedRadixFft>)(op, *inputs[0], y, size);
}

}  // namespace minnow::impl::reference
