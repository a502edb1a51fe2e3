#pragma once

#include "backend/cpu/simd/vec.hpp"

// What the formulas of the scalar table are written in, on vectors. Each function is within 1e-6 of the true value,
// relative to it, wherever that is a normal number; it keeps NaN, and gives the right infinities.

namespace minnow::impl::cpu::MINNOW_ISA {

MINNOW_INLINE Floats real(double x) { return splat(static_cast<float>(x)); }
MINNOW_INLINE Floats ifLess(Floats x, Floats y, Floats yes, Floats no) { return x < y ? yes : no; }
MINNOW_INLINE Floats ifEqual(Floats x, Floats y, Floats yes, Floats no) { return x == y ? yes : no; }
MINNOW_INLINE Floats keepingNan(Floats x, Floats otherwise) { return ifEqual(x, x, otherwise, x); }
MINNOW_INLINE Floats minimum(Floats x, Floats y) { return keepingNan(y, y < x ? y : x); }
MINNOW_INLINE Floats maximum(Floats x, Floats y) { return keepingNan(y, y > x ? y : x); }
MINNOW_INLINE Floats fabs(Floats x) { return fromBits(bitsOf(x) & INT32_MAX); }
MINNOW_INLINE Floats withSignOf(Floats size, Floats sign) {
    return fromBits(bitsOf(size) | (bitsOf(sign) & INT32_MIN));
}

template <class Scalar, class... Others>
MINNOW_INLINE Floats eachLane(Scalar scalar, Floats x, Others... others) {
    for (int i = 0; i < kLanes; ++i) x[i] = scalar(x[i], others[i]...);
    return x;
}

MINNOW_INLINE Floats sqrt(Floats x) {
    return eachLane([](float a) { return __builtin_sqrtf(a); }, x);
}
MINNOW_INLINE Floats sin(Floats x) {
    return eachLane([](float a) { return __builtin_sinf(a); }, x);
}
MINNOW_INLINE Floats cos(Floats x) {
    return eachLane([](float a) { return __builtin_cosf(a); }, x);
}
MINNOW_INLINE Floats atan(Floats x) {
    return eachLane([](float a) { return __builtin_atanf(a); }, x);
}
MINNOW_INLINE Floats power(Floats x, Floats y) {
    return eachLane([](float a, float b) { return __builtin_powf(a, b); }, x, y);
}
MINNOW_INLINE Floats fmod(Floats x, Floats y) {
    return eachLane([](float a, float b) { return __builtin_fmodf(a, b); }, x, y);
}

/// Adding 2^23 leaves no room for a fraction, so the hardware's rounding does the work.
MINNOW_INLINE Floats rint(Floats x) { return fabs(x) < 0x1p23F ? withSignOf((fabs(x) + 0x1p23F) - 0x1p23F, x) : x; }
MINNOW_INLINE Floats floor(Floats x) { return rint(x) > x ? rint(x) - 1 : rint(x); }
MINNOW_INLINE Floats ceil(Floats x) { return -floor(-x); }

/// c0 + c1 x + c2 x^2 + ...
template <class... Rest>
MINNOW_INLINE Floats polynomial(Floats x, double first, Rest... rest) {
    if constexpr (sizeof...(rest) == 0) {
        return real(first);
    } else {
        return polynomial(x, rest...) * x + real(first);
    }
}

/// Taylor's series, for |r| <= ln(2) / 2.
MINNOW_INLINE Floats expm1Near0(Floats r) {
    return r * polynomial(r, 1.0, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040);
}

/// e^x = 2^n e^r, with n the integer nearest x / ln 2. ln 2 is in two parts, the first exact when multiplied by n.
MINNOW_INLINE Floats exp(Floats x) {
    x = clamp(x, real(-104), real(89));
    const Floats shifted = x * 1.44269504F + 0x1.8p23F;
    const Floats n = shifted - 0x1.8p23F;
    const Floats near = expm1Near0((x - n * 0.693359375F) + n * 2.12194440e-4F) + 1;
#if defined(__AVX512F__)
    return _mm512_maskz_scalef_ps(UINT16_MAX, near, n);
#else
    // In two factors, since 2^n itself may be out of range.
    const Ints whole = bitsOf(shifted) - bitsOf(splat(0x1.8p23F));
    const Ints half = whole >> 1;
    return near * fromBits((half + 127) << 23) * fromBits((whole - half + 127) << 23);
#endif
}

MINNOW_INLINE Floats expm1(Floats x) { return fabs(x) < 0.34F ? expm1Near0(x) : exp(x) - 1; }

/// x = 2^n m with m near 1, and log m = 2 atanh((m - 1) / (m + 1)).
MINNOW_INLINE Floats log(Floats x) {
    const Ints isTiny = x < 0x1p-126F;
    const Ints bits = bitsOf(isTiny ? x * 0x1p24F : x) & INT32_MAX;
    const Ints exponent = (bits - bitsOf(splat(0.70710678F))) >> 23;
    const Floats m = fromBits(bits - (exponent << 23));
    const Floats n = __builtin_convertvector(exponent - (isTiny & 24), Floats);
    const Floats s = (m - 1) / (m + 1);
    Floats result = n * 0.69314718F + s * polynomial(s * s, 2.0, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9);
    result = x < __builtin_inff() ? result : x;
    result = x == 0 ? splat(-__builtin_inff()) : result;
    return x < 0 ? splat(__builtin_nanf("")) : result;
}

/// The factor makes up for the rounding of 1 + x.
MINNOW_INLINE Floats log1p(Floats x) {
    const Floats u = x + 1;
    return u == 1 ? x : log(u) * (x > 0x1p24F ? splat(1) : x / (u - 1));
}

MINNOW_INLINE Floats tanh(Floats x) {
    const Floats t = expm1(fabs(x) * -2);
    return withSignOf(fabs(t / (t + 2)), x);
}

/// Taylor's series near 0, and formula 7.1.26 of Abramowitz and Stegun beyond.
MINNOW_INLINE Floats erf(Floats x) {
    const Floats a = fabs(x);
    const Floats near =
        a * 1.12837917F * polynomial(a * a, 1.0, -1.0 / 3, 1.0 / 10, -1.0 / 42, 1.0 / 216, -1.0 / 1320, 1.0 / 9360);
    const Floats t = 1 / (a * 0.3275911F + 1);
    const Floats far =
        1 - t * polynomial(t, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429) * exp(-a * a);
    return withSignOf(a < 0.7F ? near : far, x);
}

}  // namespace minnow::impl::cpu::MINNOW_ISA
