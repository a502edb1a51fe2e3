#include "converter/lowering/gguf.hpp"

#include <algorithm>
#include <cmath>

#include "converter/lowering/quantization.hpp"
#include "core/base/error.hpp"

namespace minnow::impl::converter {
namespace {

// Every tensor in this file has one row for each block.

/// A weight is its quantized value times its group's scale, plus its group's offset.
struct Decoded {
    Var quants;
    Var scales;
    std::optional<Var> offsets{};
};

struct BlockFormat {
    std::string_view name;
    int64_t elements;
    int64_t bytes;
    DataType quantType;  ///< This is the smallest type that holds the quantized values.
    Decoded (*decode)(Var blocks);
};

Var bytesAt(Var blocks, int64_t first, int64_t count) { return slice(blocks, 1, first, first + count); }
Var asSigned(Var bytes) { return add(Elementwise{Function::BitCast, DataType::Int8}, {bytes}); }
Var asFloat(Var x) { return cast(x, DataType::Float32); }
Var shiftedUp(Var x, int bits) { return call(Function::ShiftLeft, {x, x.scalar(bits)}); }

Var bitsAt(Var x, int first, int count) {
    return call(Function::BitAnd, {call(Function::ShiftRight, {x, x.scalar(first)}), x.scalar((1 << count) - 1)});
}

/// Returns the little-endian float16 or float32 that starts at byte `first` of each block.
Var floatAt(Var blocks, int64_t first, DataType type = DataType::Float16) {
    const DataType word = type == DataType::Float16 ? DataType::UInt16 : DataType::UInt32;
    Var bits = cast(bytesAt(blocks, first, 1), word);
    for (int i = 1; i < bytesFor(type, 1); ++i)
        bits = bits + shiftedUp(cast(bytesAt(blocks, first + i, 1), word), 8 * i);
    return asFloat(add(Elementwise{Function::BitCast, type}, {bits}));
}

/// Unpacks `count` bytes into fields of `bits` bits. Each `run` bytes give the lowest field of each of those bytes,
/// then the next field of each, and so on.
Var fieldsAt(Var blocks, int64_t first, int64_t count, int bits, int64_t run) {
    const Var runs = splitAxis(bytesAt(blocks, first, count), 1, {-1, run});
    Vars planes;
    for (int shift = 0; shift < 8; shift += bits) planes.push_back(bitsAt(runs, shift, bits));
    return asSigned(flatten(concat(planes, 2), 1));
}

Var lookUp(const Sizes& table, Var indices) {
    return gather(indices.constant(Tensor::ofIntegers(DataType::Int8, {std::ssize(table)}, table)), 0, {indices});
}

Var nonLinear(Var x) { return lookUp({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}, x); }

/// Returns twice the values of 4-bit floats (E2M1), which are integers.
Var doubledFp4(Var x) { return lookUp({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, x); }

/// Decodes each byte to a scale with `value`, and halves it to make up for doubledFp4().
Var halvedScales(Var bytes, double (*value)(int)) {
    Tensor table(DataType::Float32, {256});
    for (int code = 0; code < 256; ++code) table.setReal(code, value(code) / 2);
    return gather(bytes.constant(std::move(table)), 0, {bytes});
}

double unsignedE4m3(int code) {
    const int exponent = code >> 3 & 15;
    return code == 127 ? 0 : std::ldexp(code % 8 + (exponent > 0 ? 8 : 0), std::max(exponent, 1) - 10);
}

Var fiveBitsAt(Var blocks, int64_t first) {
    return fieldsAt(blocks, first + 4, 16, 4, 16) + fieldsAt(blocks, first, 4, 1, 1) * 16;
}

Decoded decodeQ2K(Var b) {
    const Var subScales = bytesAt(b, 0, 16);
    return {fieldsAt(b, 16, 64, 2, 32), floatAt(b, 80) * asFloat(bitsAt(subScales, 0, 4)),
            -floatAt(b, 82) * asFloat(bitsAt(subScales, 4, 4))};
}

Decoded decodeQ3K(Var b) {
    const Var subScales = fieldsAt(b, 96, 8, 4, 8) + fieldsAt(b, 104, 4, 2, 4) * 16 - 32;
    return {fieldsAt(b, 32, 64, 2, 32) + fieldsAt(b, 0, 32, 1, 32) * 4 - 4, floatAt(b, 108) * asFloat(subScales)};
}

/// Decodes the scales of Q4_K and Q5_K, which hold eight 6-bit scales and as many minima in twelve bytes.
Decoded withSixBitScales(Var b, Var quants) {
    const auto subScales = [&](int which) {
        const Var own = bytesAt(b, 4 + 4 * which, 4);
        return asFloat(
            concat({bitsAt(own, 0, 6), bitsAt(bytesAt(b, 12, 4), 4 * which, 4) + bitsAt(own, 6, 2) * 16}, 1));
    };
    return {quants, floatAt(b, 0) * subScales(0), -floatAt(b, 2) * subScales(1)};
}

Decoded decodeQ6K(Var b) {
    return {fieldsAt(b, 0, 128, 4, 64) + fieldsAt(b, 128, 64, 2, 32) * 16 - 32,
            floatAt(b, 208) * asFloat(asSigned(bytesAt(b, 192, 16)))};
}

Decoded decodeIq4Xs(Var b) {
    const Var subScales = fieldsAt(b, 4, 4, 4, 1) + fieldsAt(b, 2, 2, 2, 1) * 16 - 32;
    return {nonLinear(fieldsAt(b, 8, 128, 4, 16)), floatAt(b, 0) * asFloat(subScales)};
}

/// In TQ1_0 a byte is a fraction in base 3, whose first digits are the quantized values.
Decoded decodeTq1(Var b) {
    Vars planes;
    for (const auto [first, count, digits] : {std::array{0, 32, 5}, {32, 16, 5}, {48, 4, 4}}) {
        Var rest = bytesAt(b, first, count);
        for (int i = 0; i < digits; ++i, rest = rest * 3)
            planes.push_back(cast(85 < rest, DataType::Int8) + cast(170 < rest, DataType::Int8) - 1);
    }
    return {concat(planes, 1), floatAt(b, 52)};
}

using enum DataType;

// clang-format off
constexpr BlockFormat kFormats[] = {
    {"q1_0", 128, 18, Int4, [](Var b) { return Decoded{fieldsAt(b, 2, 16, 1, 1) * 2 - 1, floatAt(b, 0)}; }},
    {"q2_0", 64, 18, Int4, [](Var b) { return Decoded{fieldsAt(b, 2, 16, 2, 1) - 1, floatAt(b, 0)}; }},
    {"q4_0", 32, 18, Int4, [](Var b) { return Decoded{fieldsAt(b, 2, 16, 4, 16) - 8, floatAt(b, 0)}; }},
    {"q4_1", 32, 20, UInt4, [](Var b) { return Decoded{fieldsAt(b, 4, 16, 4, 16), floatAt(b, 0), floatAt(b, 2)}; }},
    {"q5_0", 32, 22, Int8, [](Var b) { return Decoded{fiveBitsAt(b, 2) - 16, floatAt(b, 0)}; }},
    {"q5_1", 32, 24, Int8, [](Var b) { return Decoded{fiveBitsAt(b, 4), floatAt(b, 0), floatAt(b, 2)}; }},
    {"q8_0", 32, 34, Int8, [](Var b) { return Decoded{asSigned(bytesAt(b, 2, 32)), floatAt(b, 0)}; }},
    {"q8_1", 32, 36, Int8, [](Var b) { return Decoded{asSigned(bytesAt(b, 4, 32)), floatAt(b, 0)}; }},
    {"q2_k", 256, 84, UInt4, decodeQ2K},
    {"q3_k", 256, 110, Int4, decodeQ3K},
    {"q4_k", 256, 144, UInt4, [](Var b) { return withSixBitScales(b, fieldsAt(b, 16, 128, 4, 32)); }},
    {"q5_k", 256, 176, Int8,
     [](Var b) { return withSixBitScales(b, fieldsAt(b, 48, 128, 4, 32) + fieldsAt(b, 16, 32, 1, 32) * 16); }},
    {"q6_k", 256, 210, Int8, decodeQ6K},
    {"q8_k", 256, 292, Int8, [](Var b) { return Decoded{asSigned(bytesAt(b, 4, 256)), floatAt(b, 0, Float32)}; }},
    {"iq4_nl", 32, 18, Int8, [](Var b) { return Decoded{nonLinear(fieldsAt(b, 2, 16, 4, 16)), floatAt(b, 0)}; }},
    {"iq4_xs", 256, 136, Int8, decodeIq4Xs},
    {"tq1_0", 256, 54, Int4, decodeTq1},
    {"tq2_0", 256, 66, Int4, [](Var b) { return Decoded{fieldsAt(b, 0, 64, 2, 32) - 1, floatAt(b, 64)}; }},
    {"mxfp4", 32, 17, Int8, [](Var b) {
         return Decoded{doubledFp4(fieldsAt(b, 1, 16, 4, 16)),
                        halvedScales(bytesAt(b, 0, 1), [](int code) { return std::ldexp(1.0, code - 127); })}; }},
    {"nvfp4", 64, 36, Int8,
     [](Var b) { return Decoded{doubledFp4(fieldsAt(b, 4, 32, 4, 8)), halvedScales(bytesAt(b, 0, 4), unsignedE4m3)}; }},
};
// clang-format on

}  // namespace

Var dequantizeGguf(Var bytes, std::string_view format, const Sizes& sizes) {
    const auto* found = std::ranges::find(kFormats, format, &BlockFormat::name);
    if (found == std::end(kFormats)) unsupported("GGUF's format \"{}\" is not supported", format);
    if (bytes.type() != UInt8 || sizes.empty() || sizes.back() % found->elements != 0)
        invalid("it takes bytes, and a shape whose rows are blocks of {}", found->elements);
    const auto [quants, scales, offsets] =
        found->decode(reshape(bytes, {bytes.integers({countOf(sizes) / found->elements, found->bytes})}));
    const int64_t group = found->elements / scales.shape()[1].number();
    Sizes groups = sizes;
    groups.back() /= group;
    const Var y =
        dequantize(reshape(quants.constant() ? cast(quants, found->quantType) : quants, {bytes.integers(sizes)}),
                   {reshape(scales, {bytes.integers(groups)}), std::nullopt, -1, group});
    if (!offsets) return y;
    return y + gather(reshape(*offsets, {bytes.integers(groups)}), -1, {iota(y.size(-1)) / y.integer(group)});
}

}  // namespace minnow::impl::converter
