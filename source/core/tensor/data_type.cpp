#include "core/tensor/data_type.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

namespace minnow::impl {
namespace {

static_assert(std::endian::native == std::endian::little);

struct Traits {
    std::string_view name;
    int bits;
    bool isSigned;
    int fractionBits;  ///< An integer type has 0.
};

constexpr auto kTraits = std::to_array<Traits>({
    {"float32", 32, true, 23},
    {"float16", 16, true, 10},
    {"bfloat16", 16, true, 7},
    {"float64", 64, true, 52},
    {"bool", 8, false, 0},
    {"int8", 8, true, 0},
    {"uint8", 8, false, 0},
    {"int16", 16, true, 0},
    {"uint16", 16, false, 0},
    {"int32", 32, true, 0},
    {"uint32", 32, false, 0},
    {"int64", 64, true, 0},
    {"uint64", 64, false, 0},
    {"int4", 4, true, 0},
    {"uint4", 4, false, 0},
});
static_assert(kTraits.size() == static_cast<size_t>(kLastDataType) + 1);

const Traits& traitsOf(DataType type) { return kTraits[static_cast<size_t>(type)]; }

uint64_t loadBits(int bits, const void* array, int64_t index) {
    const auto* bytes = static_cast<const uint8_t*>(array);
    if (bits == 4) return (bytes[index / 2] >> (index % 2 * 4)) & 15;

    uint64_t value = 0;
    withElementSize(bits, [&](auto width) { std::memcpy(&value, bytes + index * width, width); });
    return value;
}

void storeBits(int bits, void* array, int64_t index, uint64_t value) {
    auto* bytes = static_cast<uint8_t*>(array);
    if (bits > 4) return withElementSize(bits, [&](auto width) { std::memcpy(bytes + index * width, &value, width); });
    const int64_t shift = index % 2 * 4;
    bytes[index / 2] = static_cast<uint8_t>((bytes[index / 2] & ~(15U << shift)) | (value & 15) << shift);
}

/// Encodes and decodes a 16-bit float format, fp16 or bf16, given the width of its fraction.
class ShortFloat {
public:
    explicit ShortFloat(int fractionBits)
        : fractionBits_(fractionBits), bias_((1 << (14 - fractionBits)) - 1), one_(1 << fractionBits) {}

    double decode(uint64_t bits) const {
        const int magnitude = static_cast<int>(bits & 0x7fff);
        const int exponent = magnitude >> fractionBits_;
        const int significand = magnitude % one_ + (exponent > 0 ? one_ : 0);
        double value = std::ldexp(significand, std::max(exponent, 1) - bias_ - fractionBits_);
        if (magnitude >= infinity()) value = magnitude == infinity() ? INFINITY : NAN;
        return (bits & 0x8000) != 0 ? -value : value;
    }

    /// Rounds to the nearest, ties to even. A significand that rounds up to 2 carries into the exponent.
    uint64_t encode(double value) const {
        const int sign = std::signbit(value) ? 0x8000 : 0;
        if (std::isnan(value)) return sign | infinity() | one_ / 2;
        const int exponent = std::max(std::ilogb(value), 1 - bias_);
        if (exponent > bias_) return sign | infinity();
        const double significand = std::nearbyint(std::ldexp(std::abs(value), fractionBits_ - exponent));
        return sign | ((exponent + bias_ - 1) * one_ + static_cast<int>(significand));
    }

private:
    int infinity() const { return (2 * bias_ + 1) * one_; }

    int fractionBits_;
    int bias_;
    int one_;
};

int64_t truncate(double value) {
    if (std::isnan(value)) return 0;
    if (value >= 0x1p63) return std::numeric_limits<int64_t>::max();
    return static_cast<int64_t>(std::max(value, -0x1p63));
}

}  // namespace

std::string_view nameOf(DataType type) { return traitsOf(type).name; }
int bitsOf(DataType type) { return traitsOf(type).bits; }
bool isFloat(DataType type) { return traitsOf(type).fractionBits > 0; }
bool isSigned(DataType type) { return traitsOf(type).isSigned; }
int64_t bytesFor(DataType type, int64_t count) { return (count * bitsOf(type) + 7) / 8; }

double loadReal(DataType type, const void* array, int64_t index) {
    if (type == DataType::Float32) return static_cast<const float*>(array)[index];
    if (type == DataType::Float64) return static_cast<const double*>(array)[index];
    if (type == DataType::Float16) return fromHalf(static_cast<uint16_t>(loadBits(16, array, index)));
    if (type == DataType::UInt64) return static_cast<double>(loadBits(64, array, index));
    if (isFloat(type)) return ShortFloat(traitsOf(type).fractionBits).decode(loadBits(16, array, index));
    return static_cast<double>(loadInteger(type, array, index));
}

int64_t loadInteger(DataType type, const void* array, int64_t index) {
    if (isFloat(type)) return truncate(loadReal(type, array, index));
    const uint64_t bits = loadBits(bitsOf(type), array, index);
    if (type == DataType::Bool) return bits != 0 ? 1 : 0;
    const int unused = isSigned(type) ? 64 - bitsOf(type) : 0;
    return static_cast<int64_t>(bits << unused) >> unused;
}

void storeReal(DataType type, void* array, int64_t index, double value) {
    if (type == DataType::Float32) {
        static_cast<float*>(array)[index] = static_cast<float>(value);
    } else if (type == DataType::Float64) {
        static_cast<double*>(array)[index] = value;
    } else if (isFloat(type)) {
        storeBits(16, array, index, ShortFloat(traitsOf(type).fractionBits).encode(value));
    } else if (type == DataType::UInt64 && value >= 0x1p63 && value < 0x1p64) {
        storeBits(64, array, index, static_cast<uint64_t>(value));
    } else {
        storeInteger(type, array, index, type == DataType::Bool && value != 0 ? 1 : truncate(value));
    }
}

void storeInteger(DataType type, void* array, int64_t index, int64_t value) {
    if (isFloat(type)) return storeReal(type, array, index, static_cast<double>(value));
    storeBits(bitsOf(type), array, index, type == DataType::Bool && value != 0 ? 1 : value);
}

}  // namespace minnow::impl
