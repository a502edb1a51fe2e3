#include <bit>
#include <numbers>

#include "converter/onnx/ops/ops.hpp"

namespace minnow::impl::onnx {
namespace {

/// Numbers between 0 and 1 that depend only on the node, its seed and their place: SplitMix64 of a counter.
Var uniform(SourceNode& n, Var shape, uint64_t stream = 0) {
    uint64_t seed = std::bit_cast<uint64_t>(n.real("seed", 0)) + stream;
    for (const char c : n.has("seed") ? "" : n.builder().names()[0]) seed = seed * 1000003 + c;
    const auto word = [&](uint64_t bits) { return cast(shape.integer(static_cast<int64_t>(bits)), DataType::UInt64); };
    const auto shifted = [&](Var z, int bits) { return call(Function::ShiftRight, {z, word(bits)}); };
    const auto mixed = [&](Var z, int bits) { return call(Function::BitXor, {z, shifted(z, bits)}); };
    const Var counter = cast(iota(productOf(shape)), DataType::UInt64) * word(0x9e3779b97f4a7c15) + word(seed);
    const Var bits = mixed(mixed(counter, 30) * word(0xbf58476d1ce4e5b9), 27) * word(0x94d049bb133111eb);
    return reshape((cast(shifted(bits, 41), DataType::Float32) + 0.5) * 0x1p-23, {shape});
}

Var shapeOf(SourceNode& n) {
    return n.has("shape") ? Var(n.builder(), n.builder().integers(n.integers("shape"))) : n[0].sizes();
}

Var typed(SourceNode& n, Var y) { return cast(y, n.type("dtype", n.optional(0) ? n[0].type() : DataType::Float32)); }

Items randomUniform(SourceNode& n) {
    return typed(n, uniform(n, shapeOf(n)) * (n.real("high", 1) - n.real("low", 0)) + n.real("low", 0));
}

/// By the Box-Muller transform.
Items randomNormal(SourceNode& n) {
    const Var normal = sqrt(-2 * log(uniform(n, shapeOf(n)))) *
                       cos(uniform(n, shapeOf(n), uint64_t{1} << 40) * (2 * std::numbers::pi));
    return typed(n, normal * n.real("scale", 1) + n.real("mean", 0));
}

Items multinomial(SourceNode& n) {
    const Var bounds = unsqueeze(slice(add(Cumulate{1}, {softmax(cast(n[0], DataType::Float32), 1)}), 1, 0, -1), {1});
    const Var draws = uniform(n, concat({n[0].size(0), n[0].integers({n.integer("sample_size", 1), 1})}));
    return sum(cast(bounds < draws, n.type("dtype", DataType::Int32)), {2}, false);
}

constexpr Lowering kLowerings[] = {
    {"Bernoulli",
     [](SourceNode& n) -> Items { return typed(n, uniform(n, shapeOf(n)) < cast(n[0], DataType::Float32)); }},
    {"Multinomial", multinomial},
    {"RandomNormal", randomNormal},
    {"RandomNormalLike", randomNormal},
    {"RandomUniform", randomUniform},
    {"RandomUniformLike", randomUniform},
};

}  // namespace

Lowerings randomOps() { return kLowerings; }

}  // namespace minnow::impl::onnx
