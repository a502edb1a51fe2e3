#include "backend/gpu/codegen/values.hpp"

#include <algorithm>
#include <bit>

#include "core/base/text.hpp"
#include "embedded/int64_kernel.hpp"

namespace minnow::impl::gpu {

namespace {

/// Returns the `top` argument of the functions in int64.kernel.
const char* topOf(DataType type) { return type == DataType::UInt64 ? "0u" : "0x80000000u"; }

/// Decodes values of a type of at most 32 bits from the low bits of `words`.
Lanes fromWords(const std::string& words, DataType type) {
    switch (type) {
        case DataType::Float32: return {formatted("asReals({})", words), type};
        case DataType::Float16: return {formatted("unpackHalves(joinPair({}))", words), type};
        case DataType::BFloat16: return {formatted("asReals(({}) << 16)", words), type};
        case DataType::Bool: return {formatted("wordsToReals(min(({}) & 255u, splatWord(1u)))", words), type};
        default:
            return {formatted("from{}({}, {})", isSigned(type) ? "Signed" : "Unsigned", words, bitsOf(type)), type};
    }
}

/// Encodes values of a type of at most 32 bits into the low bits of words. It is the inverse of fromWords().
std::string toWords(const Lanes& x) {
    switch (x.type) {
        case DataType::Float32: return formatted("asWords({})", x.text);
        case DataType::Float16: return formatted("spreadPair(packHalves({}))", x.text);
        case DataType::BFloat16: return formatted("toBfloats({})", x.text);
        case DataType::Bool: return formatted("realsToWords({})", x.text);
        default: return x.text + ".low";
    }
}

}  // namespace

const char* kindOf(DataType type) { return isHeldAsReal(type) ? "vec4" : "Longs"; }

bool hasFunction(Function function, DataType type) {
    return isHeldAsReal(type) || infoOf(function).signature == Signature::Cast ||
           embedded::int64_kernel.find(formatted("INTEGER({})", infoOf(function).name)) != std::string::npos;
}

Lanes literal(const Expression::Argument& argument) {
    if (isHeldAsReal(argument.type))
        return {formatted("asReals(splatWord({:#x}u))", std::bit_cast<uint32_t>(argument.real)), argument.type};
    const auto bits = static_cast<uint64_t>(argument.integer);
    return {formatted("splatLong({:#x}u, {:#x}u)", bits & UINT32_MAX, bits >> 32), argument.type};
}

Lanes literal(const Tensor& scalar) {
    return literal({.type = scalar.type(), .real = static_cast<float>(scalar.real(0)), .integer = scalar.integer(0)});
}

Lanes converted(const Lanes& x, DataType type) {
    if (x.type == type) return x;
    std::string text = x.text;
    if (type == DataType::Bool) {
        return {isFloat(x.type) ? formatted("ifEqual({}, real(0.0), real(0.0), real(1.0))", text)
                                : formatted("wordsToReals(~isZero({}) & 1u)", text),
                type};
    }
    if (isHeldAsReal(x.type) && !isFloat(type)) {
        text = x.type == DataType::Bool ? formatted("fromUnsigned({}, 32)", toWords(x))
                                        : formatted("fromReals({}, {})", text, topOf(type));
    } else if (!isHeldAsReal(x.type) && isFloat(type)) {
        text = bitsOf(x.type) == 64 ? formatted("toReals({}, {})", text, topOf(x.type))
                                    : formatted("{}ToReals({})", isSigned(x.type) ? "signed" : "words", toWords(x));
    }
    // A round trip through the type's bits rounds a float and wraps an integer.
    return type == DataType::Float32 || bitsOf(type) == 64 ? Lanes{text, type} : fromWords(toWords({text, type}), type);
}

Lanes keysOf(const Lanes& x) {
    if (isHeldAsReal(x.type)) return {formatted("longs(ZEROS, keysOfReals({}))", x.text), DataType::UInt64};
    const char* top = isSigned(x.type) ? "0x80000000u" : "0u";
    return {bitsOf(x.type) == 64 ? formatted("flipped({}, 0u, {})", x.text, top)
                                 : formatted("longs(ZEROS, {} ^ {})", toWords(x), top),
            DataType::UInt64};
}

Lanes applied(const Expression::Step& step, std::vector<Lanes> arguments, std::vector<Function>& formulas) {
    if (step.function == Function::Cast) return converted(arguments[0], step.type);
    if (step.function == Function::BitCast) {
        arguments[0] = converted(arguments[0], step.arguments[0].type);
        return bitsOf(step.type) == 64 ? Lanes{arguments[0].text, step.type}
                                       : fromWords(toWords(arguments[0]), step.type);
    }
    const DataType type = step.workingType();
    const FunctionInfo& info = infoOf(step.function);
    arguments.resize(3, literal({.type = type}));
    const std::string list =
        joined(arguments, ", ", [&](const Lanes& argument) { return converted(argument, type).text; });
    if (type != DataType::Float32)
        return converted({formatted("integer_{}({}, {})", info.name, list, topOf(type)), type}, step.type);
    if (std::ranges::count(formulas, step.function) == 0) formulas.push_back(step.function);
    if (step.function == Function::Quantize) {
        return {
            formatted("clamp(scalar_quantize({}), {}, {})", list, literal(static_cast<float>(lowestOf(step.type))).text,
                      literal(static_cast<float>(highestOf(step.type))).text),
            type};
    }
    const bool isExact = info.signature == Signature::Predicate || info.signature == Signature::Select;
    return converted({formatted("scalar_{}({})", info.name, list), isExact ? step.type : type}, step.type);
}

Lanes readVector(std::string_view binding, std::string_view index, DataType type) {
    const std::string pair = formatted("readPair({}, {})", binding, index);
    switch (bitsOf(type)) {
        case 64:
            return {formatted("fromMemory(readVector({0}, 2 * {1}), readVector({0}, 2 * {1} + 1))", binding, index),
                    type};
        case 32: return fromWords(formatted("readVector({}, {})", binding, index), type);
        case 16:
            return type == DataType::Float16 ? Lanes{formatted("unpackHalves({})", pair), type}
                                             : fromWords(formatted("spreadPair({})", pair), type);
        case 8: return fromWords(formatted("spreadWord(readWord({}, {}), 8)", binding, index), type);
        default:
            return fromWords(formatted("spreadWord(readWord({0}, {1} >> 1) >> ({1} & 1) * 16, 4)", binding, index),
                             type);
    }
}

Lanes readElement(std::string_view binding, std::string_view index, DataType type) {
    const int bits = bitsOf(type);
    if (bits == 64) return {formatted("fromPair(readPair({}, {}))", binding, index), type};
    const auto perWord = static_cast<unsigned>(32 / bits);
    return fromWords(formatted("splatWord(readWord({0}, {1} >> {2}) >> ({1} & {3}) * {4})", binding, index,
                               std::countr_zero(perWord), perWord - 1, bits),
                     type);
}

std::string writeVector(std::string_view binding, std::string_view index, const Lanes& x) {
    switch (bitsOf(x.type)) {
        case 64:
            return formatted(
                "writeVector({0}, 2 * {1}, firstInMemory({2})); writeVector({0}, 2 * {1} + 1, secondInMemory({2}));",
                binding, index, x.text);
        case 32: return formatted("writeVector({}, {}, {});", binding, index, toWords(x));
        case 8: return formatted("writeWord({}, {}, joinWord({}));", binding, index, toWords(x));
        default: break;
    }
    const std::string pair =
        x.type == DataType::Float16 ? formatted("packHalves({})", x.text) : formatted("joinPair({})", toWords(x));
    return formatted("writePair({}, {}, {});", binding, index, pair);
}

std::string writeElement(std::string_view binding, std::string_view index, const Lanes& x) {
    if (bitsOf(x.type) == 32) return formatted("writeWord({}, {}, {}.x);", binding, index, toWords(x));
    return formatted("writePair({0}, {1}, pairOf({2}.low.x, {2}.high.x));", binding, index, x.text);
}

}  // namespace minnow::impl::gpu
