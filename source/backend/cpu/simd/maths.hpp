// Vectorized maths (exp, log, tanh, erf, sin, pow ...), in which the formulas of core/ops/scalar.hpp are written. Each
// function has a relative error below 1e-6 wherever the true value is a normal number. It keeps a NaN, and gives the
// right infinities.

#pragma once

#include "backend/cpu/simd/vec.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {

MINNOW_INLINE Floats real(double x) { return splat(static_cast<float>(x)); }
MINNOW_INLINE Floats ifLess(Floats x, Floats y, Floats yes, Floats no) { return x < y ? yes : no; }
MINNOW_INLINE Floats ifEqual(Floats x, Floats y, Floats yes, Floats no) { return x == y ? yes : no; }
MINNOW_INLINE Floats keepingNan(Floats x, Floats otherwise) { return ifEqual(x, x, otherwise, x); }
MINNOW_INLINE Floats minimum(Floats x, Floats y) { return keepingNan(y, atMost(x, y)); }
MINNOW_INLINE Floats maximum(Floats x, Floats y) { return keepingNan(y, atLeast(x, y)); }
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

/// Rounds half to even. Adding 2^23 leaves no bits for a fraction, so the hardware's rounding does the work.
MINNOW_INLINE Floats rint(Floats x) { return fabs(x) < 0x1p23F ? withSignOf((fabs(x) + 0x1p23F) - 0x1p23F, x) : x; }
MINNOW_INLINE Floats floor(Floats x) { return rint(x) > x ? rint(x) - 1 : rint(x); }
MINNOW_INLINE Floats ceil(Floats x) { return -floor(-x); }

/// Evaluates c0 + c1 x + c2 x^2 + ... by Horner's rule.
template <class... Rest>
MINNOW_INLINE Floats polynomial(Floats x, double first, Rest... rest) {
    if constexpr (sizeof...(rest) == 0) {
        return real(first);
    } else {
        return polynomial(x, rest...) * x + real(first);
    }
}

/// Uses e^x = 2^(n - 1) * 2 e^r, with n = x / ln 2 rounded up, so that 2^(n - 1) is representable for every normal
/// result. ln 2 is split in two parts, of which the first is exact when multiplied by n. The polynomials here are
/// minimax fits.
MINNOW_INLINE Floats exp(Floats x) {
    x = clamp(x, real(-87.5), real(89));
    constexpr float kRounder = 0x1.8p23F + 126;
    const Floats shifted = (x * 1.44269504F + 0.5F) + kRounder;
    const Floats n = shifted - kRounder;
    const Floats r = (x - n * 0.693359375F) + n * 2.12194440e-4F;
    return polynomial(r, 2.0, 1.99999002, 0.999806997, 0.332091676, 0.0797608095, 0.011811091) *
           fromBits(bitsOf(shifted) << 23);
}

/// Uses the Taylor series near 0, where exp(x) - 1 would cancel.
MINNOW_INLINE Floats expm1(Floats x) {
    return fabs(x) < 0.5F ? x * polynomial(x, 1.0, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040)
                          : exp(x) - 1;
}

/// Splits x into 2^n m with m near 1, and uses log m = 2 atanh((m - 1) / (m + 1)).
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

/// Computes log(1 + x), with a factor that makes up for the rounding of 1 + x.
MINNOW_INLINE Floats log1p(Floats x) {
    const Floats u = x + 1;
    return u == 1 ? x : log(u) * (x > 0x1p24F ? splat(1) : x / (u - 1));
}

// tanh and erf are rational fits, which reach 1 a little before the bound at which x is clamped.
MINNOW_INLINE Floats tanh(Floats x) {
    x = clamp(x, real(-9.6), real(9.6));
    const Floats s = x * x;
    return clamp(x * polynomial(s, 1.0, 0.13381027, 0.00349558968, 2.06091062e-05, 1.33546913e-08) /
                     polynomial(s, 1.0, 0.467143426, 0.0258769882, 0.000328563728, 7.77657122e-07),
                 real(-1), real(1));
}

MINNOW_INLINE Floats erf(Floats x) {
    x = clamp(x, real(-4.1), real(4.1));
    const Floats s = x * x;
    return clamp(
        x * polynomial(s, 1.12837915, 0.189667522, 0.0526681774, 0.00373837665, 0.000285062999, 2.06646941e-06) /
            polynomial(s, 1.0, 0.501421246, 0.113819249, 0.0149143382, 0.00115738379, 3.82700226e-05),
        real(-1), real(1));
}

MINNOW_INLINE Floats atan(Floats x) {
    const Floats a = fabs(x) > 1 ? 1 / fabs(x) : fabs(x);
    const Floats angle = a * polynomial(a * a, 0.999999901, -0.33331991, 0.19969727, -0.140194955, 0.0991432814,
                                        -0.0594868507, 0.0242527048, -0.00469335557);
    return withSignOf(fabs(x) > 1 ? 1.57079633F - angle : angle, x);
}

using Doubles = Vec<double>;

MINNOW_INLINE bool isAll(Ints mask) {
    int32_t all = -1;
    for (int i = 0; i < kLanes; ++i) all &= mask[i];
    return all != 0;
}

/// While the quotient is below 2^24, double precision gives its whole part and the remainder exactly.
MINNOW_INLINE Floats fmod(Floats x, Floats y) {
    if (!isAll((fabs(x) < fabs(y) * 0x1p24F) & (fabs(y) < __builtin_inff())))
        return eachLane([](float a, float b) { return __builtin_fmodf(a, b); }, x, y);
    const auto a = __builtin_convertvector(x, Doubles);
    const auto b = __builtin_convertvector(y, Doubles);
    const auto whole = __builtin_convertvector(__builtin_convertvector(a / b, Ints), Doubles);
    return withSignOf(fabs(__builtin_convertvector(a - whole * b, Floats)), x);
}

/// Returns sin(x + Quarters * pi / 2). The range reduction is done in double, with pi / 2 split in two parts.
template <int Quarters>
MINNOW_INLINE Floats shiftedSin(Floats x) {
    if (!isAll(fabs(x) < 1e6F))
        return eachLane([](float a) { return Quarters == 0 ? __builtin_sinf(a) : __builtin_cosf(a); }, x);
    const Floats n = rint(x * 0.636619772F);
    const auto count = __builtin_convertvector(n, Doubles);
    const auto r = __builtin_convertvector(
        (__builtin_convertvector(x, Doubles) - count * 1.57079632673412561417) - count * 6.07710050650619225e-11,
        Floats);
    const Floats sine = r * polynomial(r * r, 1.0, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880);
    const Floats cosine = polynomial(r * r, 1.0, -1.0 / 2, 1.0 / 24, -1.0 / 720, 1.0 / 40320);
    const Ints quadrant = __builtin_convertvector(n, Ints) + Quarters;
    return fromBits(bitsOf((quadrant & 1) != 0 ? cosine : sine) ^ ((quadrant & 2) << 30));
}

MINNOW_INLINE Floats sin(Floats x) { return shiftedSin<0>(x); }
MINNOW_INLINE Floats cos(Floats x) { return shiftedSin<1>(x); }

/// Computes e^(y log x). The exponent is in double, since its absolute error becomes the result's relative error.
MINNOW_INLINE Floats power(Floats x, Floats y) {
    if (!isAll((x >= 0x1p-126F) & (x < __builtin_inff()) & (fabs(y) < 1e4F)))
        return eachLane([](float a, float b) { return __builtin_powf(a, b); }, x, y);
    const Ints n = (bitsOf(x) - bitsOf(splat(0.70710678F))) >> 23;
    const auto m = __builtin_convertvector(fromBits(bitsOf(x) - (n << 23)), Doubles);
    const Doubles s = (m - 1) / (m + 1);
    const Doubles t = s * s;
    const Doubles logOfM = s * (2 + t * (2.0 / 3 + t * (2.0 / 5 + t * (2.0 / 7 + t * (2.0 / 9 + t * (2.0 / 11))))));
    const Doubles exponent =
        __builtin_convertvector(y, Doubles) * (__builtin_convertvector(n, Doubles) * 0.6931471805599453 + logOfM);
    const auto rounded = __builtin_convertvector(exponent, Floats);
    return exp(rounded) * (1 + __builtin_convertvector(exponent - __builtin_convertvector(rounded, Doubles), Floats));
}

}  // namespace minnow::impl::cpu::MINNOW_ISA
