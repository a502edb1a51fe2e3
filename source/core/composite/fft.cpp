// The decomposition of RealFft, onto the Dft of complex numbers.

#include "core/composite/decompositions.hpp"

namespace minnow::impl::composite {

Var decomposition(const RealFft& op, const Vars& inputs) {
    Var x = inputs[0];
    const Var length = x.integers({op.length});
    const Var samples = iota(length);
    if (op.inverse) {
        // The second half of a real signal's spectrum is the conjugate of the first half, reversed.
        const Var mirrored = gather(x, -2, {minimum(samples, length - samples)});
        const Var flips = unsqueeze(length - samples < samples, {1}) && equal(positions(x, -1), 1);
        return pick(add(Dft{true}, {select(flips, -mirrored, mirrored)}), -1, 0);
    }
    if (op.hop > 0) {
        const Var frames = maximum(x.size(-1) - length + x.integer(op.hop), 0) / x.integer(op.hop);
        x = gather(x, -1, {unsqueeze(iota(frames) * x.integer(op.hop), {1}) + samples});
    }
    if (inputs.size() > 1) x = x * inputs[1];
    return slice(add(Dft{}, {fitAxis(unsqueeze(x, {-1}), -1, x.integers({2}))}), -2, 0, op.length / 2 + 1);
}

}  // namespace minnow::impl::composite
