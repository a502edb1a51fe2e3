// The element types of tensors, from int4 to float64: their properties, fp16 conversion, and generic loads and stores.
// The reference kernels and the converter read any type through these.

#pragma once

#include <bit>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace minnow::impl {

/// The type of a tensor's elements. The numbers are those of the file format and of `minnow_type`.
enum class DataType : uint8_t {
    Float32,
    Float16,
    BFloat16,
    Float64,
    Bool,
    Int8,
    UInt8,
    Int16,
    UInt16,
    Int32,
    UInt32,
    Int64,
    UInt64,
    Int4,  ///< Two elements share a byte, with the first in the low bits.
    UInt4,
};
constexpr DataType kLastDataType = DataType::UInt4;

std::string_view nameOf(DataType type);
int bitsOf(DataType type);
bool isFloat(DataType type);
inline bool isHalfPrecision(DataType type) { return type == DataType::Float16 || type == DataType::BFloat16; }
bool isSigned(DataType type);
int64_t bytesFor(DataType type, int64_t count);

/// lowestOf() and highestOf() return the range of an integer type of up to 32 bits.
inline int64_t lowestOf(DataType type) { return isSigned(type) ? -(int64_t{1} << (bitsOf(type) - 1)) : 0; }
inline int64_t highestOf(DataType type) { return lowestOf(type) + (int64_t{1} << bitsOf(type)) - 1; }

// kLargestHalf is the largest finite fp16. The conversions below rest on the fact that scaling a float32 by 2^-112
// gives it the exponent bits of an fp16, subnormals included.
constexpr float kLargestHalf = 65504;
inline float fromHalf(uint16_t half) {
    const uint32_t bits = (half & 0x8000U) << 16 | (half & 0x7fffU) << 13;
    return std::bit_cast<float>((half & 0x7c00) == 0x7c00 ? bits | 0x7f800000 : bits) * 0x1p112F;
}
/// Converts to fp16, rounding to the nearest. The magnitude of `value` must be at most kLargestHalf.
inline uint16_t toHalf(float value) {
    const auto bits = std::bit_cast<uint32_t>(value * 0x1p-112F);
    return static_cast<uint16_t>((bits >> 16 & 0x8000) | ((bits + 0xfff + (bits >> 13 & 1)) >> 13 & 0x7fff));
}

/// Calls body(size), with the size in bytes of an element of 8 bits or more as a compile-time constant, so that copying
/// an element is one instruction.
template <class Body>
void withElementSize(int bits, Body body) {
    if (bits == 32) return body(std::integral_constant<int64_t, 4>());
    if (bits == 64) return body(std::integral_constant<int64_t, 8>());
    if (bits == 16) return body(std::integral_constant<int64_t, 2>());
    return body(std::integral_constant<int64_t, 1>());
}

// These load or store element `index` of an array of `type`, and convert as a C cast would. A real number that becomes
// an integer saturates at the limits of int64, and NaN becomes 0. A uint64 keeps its bits.
double loadReal(DataType type, const void* array, int64_t index);
int64_t loadInteger(DataType type, const void* array, int64_t index);
void storeReal(DataType type, void* array, int64_t index, double value);
void storeInteger(DataType type, void* array, int64_t index, int64_t value);

}  // namespace minnow::impl
