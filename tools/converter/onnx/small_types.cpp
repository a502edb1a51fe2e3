#include "converter/onnx/small_types.hpp"

#include <algorithm>
#include <cmath>

namespace minnow::impl::onnx {
namespace {

using namespace converter;
using enum SmallType::Specials;

constexpr SmallType kSmallTypes[] = {
    {17, DataType::Float32, 8, 3, 7, NanLast},        // float8e4m3fn
    {18, DataType::Float32, 8, 3, 8, NanMinusZero},   // float8e4m3fnuz
    {19, DataType::Float32, 8, 2, 15, Ieee},          // float8e5m2
    {20, DataType::Float32, 8, 2, 16, NanMinusZero},  // float8e5m2fnuz
    {23, DataType::Float32, 4, 1, 1},                 // float4e2m1
    {24, DataType::Float32, 8, 0, 127, NanLast},      // float8e8m0
    {25, DataType::UInt8, 2},                         // uint2
    {26, DataType::Int8, 2},                          // int2
    {27, DataType::Float32, 6, 3, 1},                 // float6e2m3
    {28, DataType::Float32, 6, 2, 3},                 // float6e3m2
};

double largestOf(const SmallType& type) {
    uint32_t pattern = (1U << (type.mantissa == 0 ? type.bits : type.bits - 1)) - 1;
    while (!std::isfinite(type.decode(pattern))) --pattern;
    return type.decode(pattern);
}

/// Returns the largest power of two that is at most |x|, or 0 for a subnormal float32.
Var powerBelow(Var x) {
    const Var bits = add(Elementwise{Function::BitCast, DataType::Int32}, {x});
    return add(Elementwise{Function::BitCast, x.type()}, {call(Function::BitAnd, {bits, bits.scalar(0x7f800000)})});
}

Var roundToPower(Var x, std::string_view mode) {
    const Var below = powerBelow(x);
    if (mode == "up") return select(below < x, below * 2, below);
    if (mode == "nearest") return select(below * 1.5 <= x, below * 2, below);
    if (mode != "down") unsupported("the round_mode \"{}\" is not supported", mode);
    return below;
}

}  // namespace

double SmallType::decode(uint32_t pattern) const {
    const uint32_t sign = 1U << (bits - 1);
    if (!isFloat(holder)) return isSigned(holder) && pattern >= sign ? pattern - 2.0 * sign : pattern;
    if (mantissa == 0) return pattern == 2 * sign - 1 ? NAN : std::ldexp(1.0, static_cast<int>(pattern) - bias);
    const uint32_t size = pattern % sign;
    if ((specials == NanLast && size == sign - 1) || (specials == NanMinusZero && pattern == sign)) return NAN;
    const uint32_t unit = 1U << mantissa;
    const auto exponent = static_cast<int>(size / unit);
    double value = std::ldexp(size % unit + (exponent > 0 ? unit : 0), std::max(exponent, 1) - bias - mantissa);
    if (specials == Ieee && size >= sign - unit) value = size % unit == 0 ? INFINITY : NAN;
    return pattern >= sign ? -value : value;
}

Tensor SmallType::decode(const Sizes& sizes, const uint8_t* bytes, int stride) const {
    const DataType integers = isSigned(holder) ? DataType::Int4 : DataType::UInt4;
    const DataType floats = mantissa == 0 ? DataType::BFloat16 : DataType::Float16;
    Tensor tensor(isFloat(holder) ? floats : integers, sizes);
    for (int64_t i = 0; i < tensor.count(); ++i) {
        const int64_t first = i * stride;
        const uint32_t pair = bytes[first / 8] | bytes[(first + bits - 1) / 8] << 8;
        tensor.setReal(i, decode(pair >> first % 8 & ((1U << bits) - 1)));
    }
    return tensor;
}

Var SmallType::round(Var x, bool saturates, std::string_view mode) const {
    if (!isFloat(holder)) {
        const double lowest = isSigned(holder) ? -2 : 0;
        const Var whole = toInteger(x);
        const Var clipped = clip(whole, lowest, lowest + 3);
        if (saturates) return cast(clipped, holder);
        // An integer wraps. A float out of range is undefined, and the onnx package makes it 0.
        return cast(isFloat(x.type()) ? select(equal(whole, clipped), whole, 0) : (whole - lowest) % 4 + lowest,
                    holder);
    }
    x = cast(x, holder);
    const double largest = largestOf(*this);
    if (mantissa == 0) {
        const Var power = maximum(roundToPower(x, mode), decode(0));
        if (saturates) return select(equal(x, x), minimum(power, largest), x);
        return select(decode(0) <= x && power <= largest, power, NAN);
    }
    saturates = saturates || specials == None;
    if (saturates) x = clip(x, -largest, largest);
    const Var step = clip(powerBelow(x), std::ldexp(1.0, 1 - bias), largest) * std::ldexp(1.0, -mantissa);
    const Var y = converter::round(x / step) * step;
    if (saturates) return y;
    return select(largest < abs(y), specials == Ieee ? y * INFINITY : y.scalar(NAN), y);
}

const SmallType* findSmallType(int64_t number) {
    const auto* found = std::ranges::find(kSmallTypes, number, &SmallType::number);
    return found == std::end(kSmallTypes) ? nullptr : found;
}

}  // namespace minnow::impl::onnx
