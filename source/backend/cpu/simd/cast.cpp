// The microkernel of the common Casts: between float32, float16, bool, int32 and int64.

#include "backend/cpu/simd/halves.hpp"
#include "backend/cpu/simd/keys.hpp"
#include "backend/cpu/simd/maths.hpp"

namespace minnow::impl::cpu::MINNOW_ISA {
namespace {

/// A bool is a uint8, since one that comes from the app may hold any byte.
template <class From, class To>
void castEach(const void* from, void* to, int64_t count) {
    constexpr bool kHasBool = sizeof(From) == 1 || sizeof(To) == 1;
    for (int64_t i = 0; i < count; ++i) {
        const From x = static_cast<const From*>(from)[i];
        static_cast<To*>(to)[i] = kHasBool ? static_cast<To>(x != 0) : static_cast<To>(x);
    }
}

/// A float saturates at the limits of int64 and then wraps, and NaN becomes 0.
template <class To>
void truncate(const void* from, void* to, int64_t count) {
    const auto* x = static_cast<const float*>(from);
    int32_t largest = 0;
    for (int64_t i = 0; i < count; ++i) {
        const int32_t magnitude = loadAs<int32_t>(x + i) & INT32_MAX;
        largest = magnitude > largest ? magnitude : largest;
    }
    if (largest < __builtin_bit_cast(int32_t, 0x1p31F)) {
        for (int64_t i = 0; i < count; ++i) static_cast<To*>(to)[i] = static_cast<int32_t>(x[i]);
        return;
    }
    for (int64_t i = 0; i < count; ++i) {
        const int64_t far = x[i] > 0 ? INT64_MAX : (x[i] < 0 ? INT64_MIN : 0);
        static_cast<To*>(to)[i] = static_cast<To>(__builtin_fabsf(x[i]) < 0x1p63F ? static_cast<int64_t>(x[i]) : far);
    }
}

using HalfBits = Vec<uint16_t>;

MINNOW_INLINE HalfBits roundToHalves(Floats x) {
#if defined(__AVX512F__)
    return __builtin_bit_cast(HalfBits, _mm512_maskz_cvtps_ph(UINT16_MAX, x, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__AVX2__)
    return __builtin_bit_cast(HalfBits, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__aarch64__)
    return __builtin_bit_cast(HalfBits, vcvt_f16_f32(x));
#else
    // Adding 0.5 leaves a subnormal fp16 in the low bits. A normal one is rounded to even, and may carry into infinity.
    const Ints magnitude = bitsOf(atMost(fabs(x), splat(65536)));
    const Ints normal = ((magnitude - (112 << 23)) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    const Ints bits = fabs(x) < 0x1p-14F ? bitsOf(fabs(x) + 0.5F) & 0x7ff : normal;
    return __builtin_convertvector(((bitsOf(x) & INT32_MAX) >= kNanKey ? 0x7e00 : bits) | (bitsOf(x) >> 16 & 0x8000),
                                   HalfBits);
#endif
}

void floatsToHalves(const void* from, void* to, int64_t count) {
    forEachVector(count, [&](int64_t i, auto lanes) MINNOW_LAMBDA {
        const HalfBits halves = roundToHalves(lanes.load(static_cast<const float*>(from) + i));
        __builtin_memcpy(static_cast<uint16_t*>(to) + i, &halves,
                         i + kLanes <= count ? sizeof halves : 2 * (count - i));
    });
}

void halvesToFloats(const void* from, void* to, int64_t count) {
    forEachVector(count, [&](int64_t i, auto lanes) MINNOW_LAMBDA {
        std::byte halves[2 * kLanes]{};
        __builtin_memcpy(halves, static_cast<const uint16_t*>(from) + i,
                         i + kLanes <= count ? sizeof halves : 2 * (count - i));
        lanes.store(static_cast<float*>(to) + i, loadHalves(halves));
    });
}

}  // namespace

const CastTable kCasts = {
    {nullptr, floatsToHalves, castEach<float, uint8_t>, truncate<int32_t>, truncate<int64_t>},
    {halvesToFloats, nullptr, nullptr, nullptr, nullptr},
    {castEach<uint8_t, float>, nullptr, nullptr, nullptr, castEach<uint8_t, int64_t>},
    {castEach<int32_t, float>, nullptr, nullptr, nullptr, castEach<int32_t, int64_t>},
    {castEach<int64_t, float>, nullptr, castEach<int64_t, uint8_t>, castEach<int64_t, int32_t>, nullptr},
};

}  // namespace minnow::impl::cpu::MINNOW_ISA
