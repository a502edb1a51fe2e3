#include "converter/lowering/fourier.hpp"

#include "core/composite/fft.hpp"

namespace minnow::impl::converter {
namespace {

/// Returns the number in `size` if it is a positive constant, and 0 otherwise.
int64_t fixedLength(Var size) {
    const Constant known = size.constant();
    return known && known->count() == 1 ? std::max<int64_t>(known->integer(0), 0) : 0;
}

bool isRealSignal(Var x) { return x.shape()[x.axis(-1)] == 1; }

/// Transforms x [..., samples, 1].
Var realTransform(const RealFft& op, Var x, const std::optional<Var>& window, bool oneSided) {
    Vars inputs{squeeze(x, {-1})};
    if (window) inputs.push_back(*window);
    const Var half = addFast(op, inputs);
    return oneSided ? half : wholeSpectrum(half, x.integers({op.length}));
}

/// Transforms x [..., samples, 1 or 2] at the length `size`.
Var transformRows(Var x, Var size, bool inverse, bool oneSided) {
    const int64_t length = fixedLength(size);
    if (length > 0 && !inverse && isRealSignal(x)) return realTransform({length}, fitAxis(x, -2, size), {}, oneSided);
    x = fitAxis(x, -1, x.integers({2}));
    if (inverse && oneSided) {
        x = fitAxis(x, -2, size / 2 + 1);
        if (length > 0) return unsqueeze(addFast(RealFft{.length = length, .inverse = true}, {x}), {-1});
        return slice(add(Dft{true}, {wholeSpectrum(x, size)}), -1, 0, 1);
    }
    x = add(Dft{inverse}, {fitAxis(x, -2, size)});
    return oneSided ? slice(x, -2, x.integer(0), size / 2 + 1) : x;
}

}  // namespace

Var fourierTransform(Var x, int64_t axis, const std::optional<Var>& length, bool inverse, bool oneSided) {
    x = moveAxis(x, axis, -2);
    const Var size = length ? toList(toInteger(*length)) : (inverse && oneSided ? (x.size(-2) - 1) * 2 : x.size(-2));
    return moveAxis(transformRows(x, size, inverse, oneSided), -2, axis);
}

Var shortTimeFourierTransform(Var x, Var step, Var length, const std::optional<Var>& window, bool oneSided) {
    if (const RealFft op{fixedLength(length), fixedLength(step)}; op.length > 0 && op.hop > 0 && isRealSignal(x))
        return realTransform(op, x, window, oneSided);
    const Var starts = iota((x.size(1) - length) / step + 1) * step;
    const Var frames = gather(x, 1, {unsqueeze(starts, {1}) + iota(length)});
    return fourierTransform(window ? frames * unsqueeze(*window, {1}) : frames, 2, std::nullopt, false, oneSided);
}

}  // namespace minnow::impl::converter
