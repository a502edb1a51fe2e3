#include "converter/lowering/fourier.hpp"

namespace minnow::impl::converter {

Var fourierTransform(Var x, int64_t axis, const std::optional<Var>& length, bool inverse, bool oneSided) {
    x = fitAxis(moveAxis(x, axis, -2), -1, x.integers({2}));
    const Var size = length ? toList(toInteger(*length)) : (inverse && oneSided ? (x.size(-2) - 1) * 2 : x.size(-2));
    x = fitAxis(x, -2, size);
    if (inverse && oneSided) {
        const Var bins = iota(size);
        const Var mirrored = gather(x, -2, {minimum(bins, size - bins)});
        x = select(unsqueeze(size - bins < bins, {1}) && equal(positions(x, -1), 1), -mirrored, mirrored);
    }
    x = add(Dft{inverse}, {x});
    if (oneSided) x = inverse ? slice(x, -1, 0, 1) : slice(x, -2, x.integer(0), size / 2 + 1);
    return moveAxis(x, -2, axis);
}

Var shortTimeFourierTransform(Var x, Var step, Var length, const std::optional<Var>& window, bool oneSided) {
    const Var starts = iota((x.size(1) - length) / step + 1) * step;
    const Var frames = gather(x, 1, {unsqueeze(starts, {1}) + iota(length)});
    return fourierTransform(window ? frames * unsqueeze(*window, {1}) : frames, 2, std::nullopt, false, oneSided);
}

}  // namespace minnow::impl::converter
