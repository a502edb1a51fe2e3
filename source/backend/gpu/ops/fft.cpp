// The GPU kernel for RealFft: a Stockham FFT of any length, with one pointwise launch for each radix. The first pass
// cuts and windows the frames as it reads them, and the last computes only the half of the spectrum that is kept.

#include <cmath>
#include <numbers>

#include "backend/gpu/ops/pointwise.hpp"
#include "embedded/fft_kernel.hpp"

namespace minnow::impl::gpu {
namespace {

/// Returns the fewest factors of `length` that are each small or prime, as equal as they can be. A launch costs more
/// than the further terms of a large radix.
Sizes radicesOf(int64_t length) {
    constexpr int64_t kMaxRadix = 24;
    Sizes primes;
    for (int64_t factor = 2; length > 1; ++factor) {
        if (factor * factor > length) factor = length;
        for (; length % factor == 0; length /= factor) primes.insert(primes.begin(), factor);
    }
    const int64_t limit = std::max(kMaxRadix, primes.empty() ? 1 : primes[0]);
    for (size_t count = 1;; ++count) {
        Sizes radices(count, 1);
        for (const int64_t prime : primes) *std::ranges::min_element(radices) *= prime;
        if (std::ranges::max(radices) <= limit) return radices;
    }
}

/// One pass, which joins `radix` transforms of `before` points into each of its own.
struct FftPass {
    int64_t before;
    int64_t radix;
};

/// Defines `load_point(frame, n)`, which returns a complex number of the pass's input in its first two lanes.
void loadPoints(Generator& generator, const FftPass& pass, const Shape& frames) {
    const Region& region = generator.region();
    const auto& op = std::get<RealFft>(region.op);
    const auto rank = std::ssize(frames);
    const bool isReal = pass.before == 1 && !op.inverse;
    generator.load("load_x", region.inputs[0], [&](Layout x) {
        if (isReal && op.hop > 0) {
            x.shape.insert(x.shape.end() - 1, frames.back());
            x.strides.insert(x.strides.end() - 1, x.strides.back() * op.hop);
        }
        return Coordinates{x.selected(axesOf(rank)), x.selected({rank}), isReal ? Layout{} : x.selected({rank + 1})};
    });
    std::string point = "load_x(c0, c1, 0)";
    if (region.inputs.size() > 1) {
        generator.load("load_window", region.inputs[1], asElements);
        point += " * load_window(c1, 0)";
    }
    // The inverse is the transform of the conjugate spectrum, whose second half is the kept half, mirrored.
    if (pass.before == 1 && op.inverse)
        point = "load_x(c0, min(c1, LENGTH - c1), 0) * vectorOf(1.0f, LENGTH - c1 < c1 ? 1.0f : -1.0f, 0.0f, 0.0f)";
    generator.define("IS_REAL", isReal ? 1 : 0);
    generator.function("vec4", "load_point", 2, formatted("    return {};\n", point));
}

KernelSpec specifyFftPass(Generator& generator, const Hints& hints, const FftPass& pass) {
    const Region& region = generator.region();
    const auto& op = std::get<RealFft>(region.op);
    const Shape& shape = region.output.layout.shape;
    const bool givesSignal = op.inverse && pass.before * pass.radix == op.length;
    const auto axis = std::ssize(shape) - (givesSignal ? 1 : 2);
    const Shape frames(shape.begin(), shape.begin() + axis);
    std::vector<Dim> strides = Layout::dense(frames).strides;
    strides.resize(shape.size());

    Pointwise kernel(generator, axesOf(axis + 1));
    generator.define("LENGTH", op.length);
    generator.define("BEFORE", Dim(pass.before));
    generator.define("RADIX", pass.radix);
    generator.defineText("FRAME", kernel.position(strides));
    generator.defineText("POINT", kernel.position(axis));
    generator.defineText("FINISH(sum)", givesSignal
                                            ? "sum / toFloat(LENGTH)"
                                            : formatted("{} == 0 ? sum : splat(sum.y)", kernel.position(axis + 1)));
    loadPoints(generator, pass, frames);
    generator.loadTable("load_twiddle", op.length, [&](float* table) {
        for (int64_t i = 0; i < op.length; ++i) {
            const double angle = 2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(op.length);
            const auto cosine = static_cast<float>(std::cos(angle));
            const auto sine = static_cast<float>(std::sin(angle));
            table = std::ranges::copy(std::array{cosine, -sine, sine, cosine}, table).out;
        }
    });
    return kernel.finish("fft", embedded::fft_kernel, hints, 1 + static_cast<double>(pass.radix) / 4, pass.radix);
}

void createRealFft(Stages& stages, const Region& region) {
    const auto& op = std::get<RealFft>(region.op);
    Shape points = region.output.layout.shape;
    points.resize(points.size() - (op.inverse ? 1 : 2));
    points.insert(points.end(), {op.length, 2});
    Region stage = region;
    int64_t before = 1;
    for (const int64_t radix : radicesOf(op.length)) {
        const Specifier pass = specifierOf(specifyFftPass, FftPass{before, radix});
        before *= radix;
        if (before == op.length) return stages.add(std::move(stage), pass);
        const int64_t last = std::ssize(points) - 1;
        const TensorView y = stages.temporary({region.type, points}, last);
        stages.add({region.op, region.type, stage.inputs, y, last, {}, region.nodes}, pass);
        stage.inputs = {{y}};
    }
}

}  // namespace

const Creator<Create> kRealFft{RealFft::kName, DataType::Float32, createRealFft};

}  // namespace minnow::impl::gpu
