// Lowers the normalizations (batch, layer, RMS, instance, group, Lp, mean-variance and LRN) to reductions and
// elementwise ops, which the backends fuse again.

#include "converter/onnx/ops/ops.hpp"

namespace minnow::impl::onnx {
namespace {

Var perChannel(Var values, Var x) { return alongAxis(cast(values, x.type()), x.rank() > 1 ? 1 : 0, x.rank()); }

/// Returns the epsilon, and checks `stash_type`. Statistics are always kept in float32 or better, which is all that it
/// asks for.
double epsilonOf(SourceNode& n) {
    if (!isFloat(n.type("stash_type", DataType::Float32))) unsupported("the stash_type must be a float");
    return n.real("epsilon", 1e-5);
}

Items batchNorm(SourceNode& n) {
    n.ignore("is_test");
    const Var x = n[0];
    const double momentum = n.real("momentum", 0.9);
    const bool isSpatial = n.flag("spatial", true);
    const auto shaped = [&](int index) {
        return isSpatial || n[index].rank() == 1 ? perChannel(n[index], x) : n[index];
    };
    const auto apply = [&](Var center, Var variance) {
        const Var scale = shaped(1) / sqrt(variance + epsilonOf(n));
        return x * scale + (shaped(2) - center * scale);
    };
    if (!n.flag("training_mode")) return apply(shaped(3), shaped(4));
    const Var center = mean(x, axesOf(x.rank(), {1}));
    const Var variance = mean((x - center) * (x - center), axesOf(x.rank(), {1}));
    const auto running = [&](Var old, Var now) {
        return old * momentum + cast(toList(now), old.type()) * (1 - momentum);
    };
    return Vars{apply(center, variance), running(n[3], center), running(n[4], variance)};
}

Items layerNorm(SourceNode& n) {
    const Normalized x = normalize(n[0], axesFrom(n[0], n.integer("axis", -1)), epsilonOf(n));
    return Vars{plus(x.y * n[1], n.optional(2)), cast(x.mean, DataType::Float32),
                cast(x.inverseDeviation, DataType::Float32)};
}

Items rmsNorm(SourceNode& n) {
    const Normalized x = normalize(n[0], axesFrom(n[0], n.integer("axis", -1)), epsilonOf(n), false);
    return Vars{cast(x.y, n[1].type()) * n[1], x.inverseDeviation};
}

Items instanceNorm(SourceNode& n) {
    return withBias(normalize(n[0], axesFrom(n[0], 2), epsilonOf(n)).y * perChannel(n[1], n[0]), n[2]);
}

/// Lowers GroupNormalization. The scale and bias have a value for each group before opset 21, and for each channel from
/// then on.
Items groupNorm(SourceNode& n) {
    const Var x = n[0];
    const auto spread = [&](Var values) {
        return toList(expand(unsqueeze(values, {1}), {x.size(1) / values.size(0)}));
    };
    return withBias(normalizeGroups(x, n.integer("num_groups"), epsilonOf(n)) * perChannel(spread(n[1]), x),
                    spread(n[2]));
}

Items meanVarianceNorm(SourceNode& n) {
    Axes axes = n.integers("axes", Sizes{0, 2, 3});
    if (axes.empty()) axes = axesOf(n[0].rank());
    const Var centered = n[0] - mean(n[0], axes);
    return centered / (sqrt(mean(centered * centered, axes)) + n.real("epsilon", 1e-9));
}

Items lpNorm(SourceNode& n) {
    const int64_t p = n.integer("p", 2);
    if (p != 1 && p != 2) invalid("p must be 1 or 2, not {}", p);
    const Axes axes{n.integer("axis", -1)};
    const Var norm = p == 1 ? sum(abs(n[0]), axes) : sqrt(sum(n[0] * n[0], axes));
    return n[0] / select(!equal(norm, 0), norm, 1);
}

Items localResponseNorm(SourceNode& n) {
    const Var x = n[0];
    const int64_t size = n.integer("size");
    const Var sums = sumNeighbours(x * x, 1, (size - 1) / 2, size / 2);
    return x /
           pow(n.real("bias", 1) + sums * (n.real("alpha", 1e-4) / static_cast<double>(size)), n.real("beta", 0.75));
}

}  // namespace

const Lowerings kNormalizationOps = {
    {"BatchNormalization", batchNorm},
    {"GroupNormalization", groupNorm},
    {"InstanceNormalization", instanceNorm},
    {"LRN", localResponseNorm},
    {"LayerNormalization", layerNorm},
    {"LpNormalization", lpNorm},
    {"MeanVarianceNormalization", meanVarianceNorm},
    {"RMSNormalization", rmsNorm},
    {"SimplifiedLayerNormalization", rmsNorm},
};

}  // namespace minnow::impl::onnx
