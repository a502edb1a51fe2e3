#include "converter/lowering/random.hpp"

#include <numbers>

#include "converter/lowering/algebra.hpp"

namespace minnow::impl::converter {
namespace {

/// Adds a RandomKey node. Its name and its position in the graph distinguish it from the other random nodes, such as
/// those in the steps of an unrolled loop.
Var randomKey(Var shape, std::optional<uint64_t> seed) {
    uint64_t node = seed.value_or(0) * 1000003 + shape.integer(0).id();
    for (const char c : joined(shape.builder().names())) node = node * 1000003 + c;
    return add(RandomKey{seed.has_value()}, {shape.integer(static_cast<int64_t>(node))});
}

}  // namespace

// Each number is SplitMix64 of the key and the element's index.
Var randomUniform(Var shape, std::optional<uint64_t> seed) {
    const auto word = [&](uint64_t bits) { return cast(shape.integer(static_cast<int64_t>(bits)), DataType::UInt64); };
    const auto shifted = [&](Var z, int bits) { return call(Function::ShiftRight, {z, word(bits)}); };
    const auto mixed = [&](Var z, int bits) { return call(Function::BitXor, {z, shifted(z, bits)}); };
    const Var counter =
        cast(iota(productOf(shape)), DataType::UInt64) * word(0x9e3779b97f4a7c15) + randomKey(shape, seed);
    const Var bits = mixed(mixed(counter, 30) * word(0xbf58476d1ce4e5b9), 27) * word(0x94d049bb133111eb);
    return reshape((cast(shifted(bits, 41), DataType::Float32) + 0.5) * 0x1p-23, {shape});
}

// This is the Box-Muller transform.
Var randomNormal(Var shape, std::optional<uint64_t> seed) {
    const Var radius = sqrt(-2 * log(randomUniform(shape, seed)));
    return radius * cos(randomUniform(shape, seed) * (2 * std::numbers::pi));
}

Var multinomial(Var logits, Var count, DataType type, std::optional<uint64_t> seed) {
    const Var shares = softmax(cast(logits, DataType::Float32), 1);
    const Var bounds = unsqueeze(slice(add(Scan{1}, {shares}), 1, 0, -1), {1});
    const Var draws = randomUniform(concat({logits.size(0), count, logits.integers({1})}), seed);
    return sum(cast(bounds < draws, type), {2}, false);
}

}  // namespace minnow::impl::converter
