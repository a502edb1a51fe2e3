// Lowers RandomUniform, RandomNormal, their Like forms, Bernoulli and Multinomial onto the counter-based generator in
// lowering/random.hpp.

#include "converter/lowering/random.hpp"

#include <bit>

#include "converter/onnx/ops/ops.hpp"

namespace minnow::impl::onnx {
namespace {

std::optional<uint64_t> seedOf(SourceNode& n) {
    return n.has("seed") ? std::optional(std::bit_cast<uint64_t>(n.real("seed", 0))) : std::nullopt;
}

Var shapeOf(SourceNode& n) {
    return n.has("shape") ? Var(n.builder(), n.builder().integers(n.integers("shape"))) : n[0].sizes();
}

Var typed(SourceNode& n, Var y) { return cast(y, n.type("dtype", n.optional(0) ? n[0].type() : DataType::Float32)); }

Items uniform(SourceNode& n) {
    return typed(n, randomUniform(shapeOf(n), seedOf(n)) * (n.real("high", 1) - n.real("low", 0)) + n.real("low", 0));
}

Items normal(SourceNode& n) {
    return typed(n, randomNormal(shapeOf(n), seedOf(n)) * n.real("scale", 1) + n.real("mean", 0));
}

Items bernoulli(SourceNode& n) {
    return typed(n, randomUniform(shapeOf(n), seedOf(n)) < cast(n[0], DataType::Float32));
}

Items drawClasses(SourceNode& n) {
    return multinomial(n[0], n[0].integers({n.integer("sample_size", 1)}), n.type("dtype", DataType::Int32), seedOf(n));
}

}  // namespace

const Lowerings kRandomOps = {
    {"Bernoulli", bernoulli},     {"Multinomial", drawClasses}, {"RandomNormal", normal},
    {"RandomNormalLike", normal}, {"RandomUniform", uniform},   {"RandomUniformLike", uniform},
};

}  // namespace minnow::impl::onnx
