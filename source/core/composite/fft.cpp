#include "core/composite/fft.hpp"

#include "core/composite/decompositions.hpp"

namespace minnow::impl::composite {

Var wholeSpectrum(Var half, Var length) {
    const Var bins = iota(length);
    const Var mirrored = gather(half, -2, {minimum(bins, length - bins)});
    return select(unsqueeze(length - bins < bins, {1}) && equal(positions(half, -1), 1), -mirrored, mirrored);
}

Var decomposition(const RealFft& op, const Vars& inputs) {
    Var x = inputs[0];
    const Var length = x.integers({op.length});
    if (op.inverse) return pick(add(Dft{true}, {wholeSpectrum(x, length)}), -1, 0);
    if (op.hop > 0) {
        const Var frames = maximum(x.size(-1) - length + x.integer(op.hop), 0) / x.integer(op.hop);
        x = gather(x, -1, {unsqueeze(iota(frames) * x.integer(op.hop), {1}) + iota(length)});
    }
    if (inputs.size() > 1) x = x * inputs[1];
    return slice(add(Dft{}, {fitAxis(unsqueeze(x, {-1}), -1, x.integers({2}))}), -2, 0, op.length / 2 + 1);
}

}  // namespace minnow::impl::composite
