// Lowers Pack and Unpack, which store low-bit integers side by side in uint8 or uint32 words, and DequantizePacked,
// which reads weights in GGUF's block formats.

#include <bit>
#include <numeric>

#include "converter/lowering/gguf.hpp"
#include "converter/onnx/ops/ops.hpp"

namespace minnow::impl::onnx {
namespace {

/// Describes a packing. The values of a group are the digits of one number in base `radix`, which takes `width` bits.
struct Grouping {
    int64_t radix;
    Sizes powers;  ///< The place value of each digit of a group.
    int64_t width;
};

Grouping groupingOf(SourceNode& n) {
    const bool hasBits = n.has("bits");
    const int64_t bits = n.integer("bits", 1);
    if (bits < 1 || bits > 8) invalid("the bits must be from 1 to 8, not {}", bits);
    const int64_t radix = hasBits ? int64_t{1} << bits : n.integer("radix");
    const int64_t size = hasBits ? 1 : n.integer("group_size");
    if (radix < 2 || radix > 256 || size < 1) invalid("it cannot pack groups of {} digits in base {}", size, radix);
    Sizes powers;
    int64_t count = 1;
    for (; std::ssize(powers) < size; count *= radix) {
        if (count > INT64_MAX / radix) invalid("a group of {} digits in base {} overflows 63 bits", size, radix);
        powers.push_back(count);
    }
    return {radix, powers, static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(count - 1)))};
}

Var ceilDivide(Var count, int64_t size) { return (count + count.integer(size - 1)) / count.integer(size); }

/// Splits the last axis into runs of this size, and pads the last run with zeros.
Var inRuns(Var x, int64_t size) {
    return splitAxis(fitAxis(x, -1, ceilDivide(x.size(-1), size) * x.integer(size)), -1, {-1, size});
}

Var mergeLastTwo(Var x) { return mergeAxes(x, x.rank() - 2, x.rank()); }

Items pack(SourceNode& n) {
    const auto [radix, powers, width] = groupingOf(n);
    const DataType word = n.type("output_type", DataType::UInt8);
    if (word != DataType::UInt8 && word != DataType::UInt32) invalid("the words must be uint8 or uint32");
    const int64_t axis = n.integer("axis", -1);
    const Var values = toInteger(moveAxis(n[0], axis, -1));
    const Var groups = sum(inRuns(values, std::ssize(powers)) * values.integers(powers), {-1});
    const Var bits = call(Function::ShiftRight, {groups, values.integers(axesOf(width))}) % 2;
    const Var placed =
        call(Function::ShiftLeft, {inRuns(mergeLastTwo(bits), bitsOf(word)), values.integers(axesOf(bitsOf(word)))});
    return moveAxis(cast(sum(placed, {-1}, false), word), -1, axis);
}

Items unpack(SourceNode& n) {
    const auto [radix, powers, width] = groupingOf(n);
    if (n[0].type() != DataType::UInt8 && n[0].type() != DataType::UInt32) invalid("the words must be uint8 or uint32");
    const int64_t wordBits = bitsOf(n[0].type());
    const int64_t axis = n.integer("axis", -1);
    const Var words = toInteger(moveAxis(n[0], axis, -1));
    const Var count = toList(toInteger(n[1]));
    const Var starts = iota(ceilDivide(count, std::ssize(powers))) * count.integer(width);
    const Var first = starts / count.integer(wordBits);
    const Var skipped = starts % count.integer(wordBits);
    Var groups = call(Function::ShiftRight, {gather(words, -1, {first}), skipped});
    // A group may reach into further words. The bits past its end are masked off below.
    for (int64_t i = 1; i * wordBits < width + wordBits - std::gcd(width, wordBits); ++i) {
        const Var next = gather(words, -1, {minimum(first + count.integer(i), words.size(-1) - 1)});
        groups =
            call(Function::BitOr, {groups, call(Function::ShiftLeft, {next, count.integer(i * wordBits) - skipped})});
    }
    groups = call(Function::BitAnd, {groups, count.integer(INT64_MAX >> (63 - width))});
    const Var digits = unsqueeze(groups, {-1}) / count.integers(powers) % count.integer(radix);
    return moveAxis(cast(slice(mergeLastTwo(digits), -1, count.integer(0), count), DataType::UInt8), -1, axis);
}

Items dequantizePacked(SourceNode& n) {
    constexpr std::string_view kPrefix = "gguf:";
    const std::string format = n.text("format");
    if (!format.starts_with(kPrefix)) unsupported("the format \"{}\" is not supported", format);
    const DataType type = n.type("output_dtype", DataType::Float32);
    if (!isFloat(type)) invalid("the output_dtype must be a float");
    const Var y = dequantizeGguf(n[0], format.substr(kPrefix.size()), n.integers("shape"));
    return isHalfPrecision(type) ? y : cast(y, type);
}

}  // namespace

const Lowerings kPackUnpackOps = {
    {"DequantizePacked", dequantizePacked},
    {"Pack", pack},
    {"Unpack", unpack},
};

}  // namespace minnow::impl::onnx
