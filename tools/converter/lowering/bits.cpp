#include "converter/lowering/bits.hpp"

#include "core/ops/rules.hpp"

namespace minnow::impl::converter {
namespace {

DataType unsignedOf(int bits) {
    using enum DataType;
    return bits == 8 ? UInt8 : bits == 16 ? UInt16 : bits == 32 ? UInt32 : UInt64;
}

/// Returns a constant of the type of x with exactly these bits. Var::scalar() takes a double, which would round them.
Var word(Var x, uint64_t bits) { return cast(x.integer(static_cast<int64_t>(bits)), x.type()); }

Var rotateRight(Var x, int bits) { return (x >> bits) ^ (x << (bitsOf(x.type()) - bits)); }

}  // namespace

Var bitCast(Var x, DataType type) {
    const int from = bitsOf(x.type());
    const int to = bitsOf(type);
    if (from == to) return x.type() == type ? x : add(Elementwise{Function::BitCast, type}, {x});
    if (from < 8 || to < 8) unsupported("{} cannot be read as {}", nameOf(x.type()), nameOf(type));
    x = bitCast(x, unsignedOf(from));
    if (from > to) {
        Vars parts;
        for (int shift = 0; shift < from; shift += to) parts.push_back(cast(x >> shift, unsignedOf(to)));
        return bitCast(stack(parts, -1), type);
    }
    if (differ(x.shape()[x.axis(-1)], to / from))
        invalid("{} {} cannot be read as {}", nameOf(x.type()), toText(x.shape()), nameOf(type));
    x = cast(reshape(x, {x.sizes(0, x.axis(-1)), x.integers({to / from})}), unsignedOf(to));
    Var whole = pick(x, -1, 0);
    for (int i = 1; i < to / from; ++i) whole = whole ^ (pick(x, -1, i) << i * from);
    return bitCast(whole, type);
}

Vars philox(std::array<Var, 2> key, std::array<Var, 4> counter) {
    const auto multiply = [](Var x, uint32_t factor) {
        const Var wide = cast(x, DataType::UInt64) * factor;
        return std::pair(cast(wide >> 32, x.type()), cast(wide, x.type()));
    };
    for (int round = 0; round < 10; ++round) {
        const auto [firstHigh, firstLow] = multiply(counter[0], 0xd2511f53);
        const auto [thirdHigh, thirdLow] = multiply(counter[2], 0xcd9e8d57);
        counter = {thirdHigh ^ counter[1] ^ key[0], thirdLow, firstHigh ^ counter[3] ^ key[1], firstLow};
        key = {key[0] + 0x9e3779b9U, key[1] + 0xbb67ae85U};
    }
    return {counter.begin(), counter.end()};
}

Vars threefry(std::array<Var, 2> key, std::array<Var, 2> counter) {
    constexpr int kLeftRotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
    const std::array schedule{key[0], key[1], key[0] ^ key[1] ^ word(key[0], 0x1bd11bda)};
    Var a = counter[0] + key[0];
    Var b = counter[1] + key[1];
    for (int round = 1; round <= 20; ++round) {
        a = a + b;
        b = rotateRight(b, 32 - kLeftRotations[(round - 1) % 8]) ^ a;
        if (round % 4 != 0) continue;
        const int injection = round / 4;
        a = a + schedule[injection % 3];
        b = b + schedule[(injection + 1) % 3] + injection;
    }
    return {a, b};
}

Var farmFingerprint(Var bytes) {
    const Dim size = bytes.shape()[bytes.axis(-1)];
    if (!size.isNumber() || size.number() < 4 || size.number() > 64)
        unsupported("it hashes keys of 4 to 64 bytes, not of {}", size.text());
    const int64_t length = size.number();
    const auto load = [&](int64_t start, DataType type = DataType::UInt64) {
        return cast(bitCast(slice(bytes, -1, start, start + bitsOf(type) / 8), type), DataType::UInt64);
    };
    const Var zero = cast(bytes.integer(0), DataType::UInt64);
    const Var k1 = word(zero, 0xb492b66fbe98f273);
    const Var k2 = word(zero, 0x9ae16a3b2f90404f);
    const Var multiplier = k2 + word(zero, 2 * length);
    const auto mix = [&](Var u, Var v) {
        const auto scramble = [&](Var x) { return (x * multiplier) ^ ((x * multiplier) >> 47); };
        return scramble(v ^ scramble(u ^ v)) * multiplier;
    };
    if (length < 8)
        return mix((load(0, DataType::UInt32) << 3) + word(zero, length), load(length - 4, DataType::UInt32));
    if (length <= 16) {
        const Var a = load(0) + k2;
        const Var b = load(length - 8);
        return mix(rotateRight(b, 37) * multiplier + a, (rotateRight(a, 25) + b) * multiplier);
    }
    const Var a = load(0) * (length <= 32 ? k1 : k2);
    const Var b = load(8);
    const Var c = load(length - 8) * multiplier;
    const Var y = rotateRight(a + b, 43) + rotateRight(c, 30) + load(length - 16) * k2;
    const Var z = mix(y, a + rotateRight(b + k2, 18) + c);
    if (length <= 32) return z;
    const Var e = load(16) * multiplier;
    const Var f = load(24);
    const Var g = (y + load(length - 32)) * multiplier;
    const Var h = (z + load(length - 24)) * multiplier;
    return mix(rotateRight(e + f, 43) + rotateRight(g, 30) + h, e + rotateRight(f + a, 18) + g);
}

}  // namespace minnow::impl::converter
