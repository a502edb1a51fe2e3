// Builds quantized weights, activations and layers for tests. Every scale is a power of 2, so all sums are exact, ties
// are common, and each backend must give exactly the results of the reference kernels.

#pragma once

#include <cmath>
#include <random>

#include "converter/lowering/quantization.hpp"
#include "core/base/integers.hpp"
#include "core/passes/passes.hpp"
#include "support/graphs.hpp"

namespace minnow::impl::test {

/// Returns seeded integers from the whole range of `type`.
inline Tensor seededQuants(const Sizes& sizes, DataType type, uint32_t seed = 1) {
    Tensor codes(type, sizes);
    std::mt19937 random(seed);
    for (int64_t i = 0; i < codes.count(); ++i) codes.setInteger(i, static_cast<int64_t>(random() >> 8));
    return codes;
}

/// Returns x quantized with the scale 2^exponent, and then dequantized.
inline Var inInt8(Var x, int exponent, int64_t zero = 77, DataType type = DataType::UInt8) {
    const TensorQuantParams scaling{x.scalar(std::ldexp(1, exponent)), cast(x.integer(zero), type)};
    return dequantize(quantize(x, scaling, type), scaling);
}

struct WeightFormat {
    DataType type = DataType::Int8;
    int64_t axis = 0;
    int64_t block = 0;  ///< If this is 0, there is a scale for each position on the axis.
    bool hasZeros = false;
};

/// Returns seeded quantized weights, whose magnitude is at most 1, or 2 if they have zero points.
inline Var quantizedWeights(Net& net, const Sizes& sizes, const WeightFormat& format = {}) {
    if (format.type == DataType::Float16) return cast(net.constant(seeded(sizes, 2, format.type)), DataType::Float32);
    Sizes sides = format.block > 0 ? sizes : Sizes{sizes[format.axis]};
    if (format.block > 0) sides[format.axis] = divideUp(sizes[format.axis], format.block);
    Tensor scales(DataType::Float32, sides);
    for (int64_t i = 0; i < scales.count(); ++i)
        scales.setReal(i, std::ldexp(1, 1 - bitsOf(format.type) - static_cast<int>(i % 3)));
    const std::optional<Var> zeros =
        format.hasZeros ? std::optional(net.constant(seededQuants(sides, format.type, 3))) : std::nullopt;
    return dequantize(net.constant(seededQuants(sizes, format.type)),
                      {net.constant(std::move(scales)), zeros, format.axis, format.block});
}

/// Adds a Conv with quantized weights and a bias.
inline Var quantizedConv(Net& net, Var x, int64_t outputs, int64_t kernel, const Window& window, int64_t groups = 1,
                         const WeightFormat& format = {}) {
    const Var y = add(Conv{window, groups},
                      {x, quantizedWeights(net, {outputs, x.shape()[1].number() / groups, kernel, kernel}, format)});
    return y + round(net.weights({outputs, 1, 1}) * 16) / 16;
}

/// Returns the finished graph after the converter's passes.
inline std::shared_ptr<const Graph> converted(Net& net, const Vars& outputs) {
    return std::make_shared<const Graph>(simplified(*net.finish(outputs)));
}

}  // namespace minnow::impl::test
