// Lowers the TFLite ops that change a value's representation: CAST, BITCAST, QUANTIZE, DEQUANTIZE and FAKE_QUANT, the
// parts of complex numbers, and RFFT2D.

#include <cmath>

#include "converter/lowering/bits.hpp"
#include "converter/lowering/fourier.hpp"
#include "converter/tflite/ops/ops.hpp"

namespace minnow::impl::tflite {
namespace {

/// Lowers QUANTIZE and DEQUANTIZE. Scope does the conversion, according to the types of the input and the output.
Results same(Operator& n) { return n[0]; }

/// Casts floats to an integer type with saturation. NaN becomes the type's maximum.
Var saturate(Var x, wire::Type to) {
    const DataType type = toDataType(to);
    if (bitsOf(type) > 32) return cast(x, type);
    const auto lowest = static_cast<double>(to == wire::Type::INT2 ? -2 : lowestOf(type));
    const auto highest = static_cast<double>(to == wire::Type::INT2 ? 1 : highestOf(type));
    if (bitsOf(type) < 32) return cast(select(x < highest, maximum(x, lowest), highest), type);
    // The maximum of a 32-bit type is not exact in float32, so the selection is made after the cast.
    return select(x < highest + 1, cast(maximum(x, lowest), type), highest);
}

/// CAST ignores any scales. A complex number that is cast to a real type loses its imaginary part.
Results castOp(Operator& n) {
    const DataType type = toDataType(n.output().type());
    if (isComplex(n.input(0)) && isComplex(n.output())) return n.stored(0);
    const Var x = isComplex(n.input(0)) ? n.part(0, 0) : n.stored(0);
    if (isComplex(n.output())) return fitAxis(unsqueeze(cast(x, type), {-1}), -1, x.integers({2}));
    return isFloat(x.type()) && !isFloat(type) && type != DataType::Bool ? saturate(x, n.output().type())
                                                                         : cast(x, type);
}

Results bitcastOp(Operator& n) {
    if (isComplex(n.input(0)) || isComplex(n.output())) unsupported("it takes no complex numbers");
    return bitCast(cast(n.stored(0), toDataType(n.input(0).type())), toDataType(n.output().type()));
}

/// Quantizes and dequantizes over [min, max]. The range is nudged by up to half a step, so that 0 is exact.
Results fakeQuant(Operator& n) {
    const auto& o = n.options<wire::FakeQuant>();
    if (o.bits() < 2 || o.bits() > 24 || !(o.min() < o.max()))
        invalid("it needs 2 to 24 bits, and a min below its max");
    const auto steps = static_cast<float>((1 << o.bits()) - (o.is_narrow() ? 2 : 1));
    const float scale = (o.max() - o.min()) / steps;
    const float zero = std::round(std::clamp(-o.min() / scale, 0.0F, steps));
    const float low = -zero * scale;
    return floor((clip(n[0], low, (steps - zero) * scale) - low) * (1 / scale) + 0.5) * scale + low;
}

/// Returns the first half of the spectrum over the last two axes, after each is cropped or zero-padded to its FFT
/// length.
Results realFourier(Operator& n) {
    if (!isComplex(n.output())) invalid("its output must be complex");
    const Var lengths = toInteger(n[1]);
    const Var x = fitAxis(n[0], -2, at(lengths, 0));
    const Var y = fourierTransform(unsqueeze(x, {-1}), -2, at(lengths, 1), false, true);
    return x.shape().end()[-2] == 1 ? y : moveAxis(add(Dft{}, {moveAxis(y, -3, -2)}), -2, -3);
}

}  // namespace

const Lowerings kConversionOps = {
    {"BITCAST", bitcastOp},
    {"CAST", castOp},
    {"COMPLEX_ABS", [](Operator& n) -> Results { return sqrt(square(n.part(0, 0)) + square(n.part(0, 1))); }},
    {"DENSIFY", [](Operator& n) -> Results { return n.stored(0); }},
    {"DEQUANTIZE", same},
    {"FAKE_QUANT", fakeQuant},
    {"IMAG", [](Operator& n) -> Results { return n.part(0, 1); }},
    {"QUANTIZE", same},
    {"REAL", [](Operator& n) -> Results { return n.part(0, 0); }},
    {"RFFT2D", realFourier},
};

}  // namespace minnow::impl::tflite
