// The reference kernel of Dft: a mixed-radix fast Fourier transform (FFT) in double, for any length. No backend has
// another.

#include <complex>
#include <numbers>

#include "core/ops/reference/kernels.hpp"

namespace minnow::impl::reference {
namespace {

using Complex = std::complex<double>;

/// Runs the Cooley-Tukey recursion on the smallest prime factor of the length. `roots` has the roots of unity of the
/// whole transform, and this level takes every `stride`-th of them and of x.
void transform(const Complex* x, int64_t stride, const std::vector<Complex>& roots, Complex* y) {
    const int64_t size = std::ssize(roots) / stride;
    if (size == 1) {
        *y = *x;
        return;
    }
    int64_t parts = 2;
    while (size % parts != 0) ++parts;
    const int64_t length = size / parts;
    for (int64_t part = 0; part < parts; ++part) transform(x + part * stride, stride * parts, roots, y + part * length);
    std::vector<Complex> column(parts);
    for (int64_t first = 0; first < length; ++first) {
        for (int64_t part = 0; part < parts; ++part) column[part] = y[part * length + first];
        for (int64_t k = first; k < size; k += length) {
            y[k] = column[0];
            for (int64_t part = 1; part < parts; ++part) y[k] += column[part] * roots[part * k % size * stride];
        }
    }
}

}  // namespace

void kernel(const Dft& op, Inputs inputs, Tensor& y) {
    const int64_t size = y.sizes().end()[-2];
    const double step = (op.inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(size);
    const double scale = op.inverse ? 1 / static_cast<double>(size) : 1;
    std::vector<Complex> roots;
    for (int64_t k = 0; k < size; ++k) roots.push_back(std::polar(1.0, step * static_cast<double>(k)));
    std::vector<Complex> signal(size);
    std::vector<Complex> spectrum(size);
    for (int64_t start = 0; start < y.count(); start += 2 * size) {
        for (int64_t k = 0; k < size; ++k)
            signal[k] = {inputs[0]->real(start + 2 * k), inputs[0]->real(start + 2 * k + 1)};
        transform(signal.data(), 1, roots, spectrum.data());
        for (int64_t k = 0; k < size; ++k) {
            y.setReal(start + 2 * k, spectrum[k].real() * scale);
            y.setReal(start + 2 * k + 1, spectrum[k].imag() * scale);
        }
    }
}

}  // namespace minnow::impl::reference
