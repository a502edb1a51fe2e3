// Lowers the mixture-of-experts ops MoE, QMoE and GroupedMatMul. A Loop visits each expert that some token is routed
// to, and runs it on just those tokens.

#include <cmath>

#include "converter/lowering/indexing.hpp"
#include "converter/onnx/ops/ops.hpp"
#include "core/composite/control_flow.hpp"

namespace minnow::impl::onnx {
namespace {

/// The expert that the current iteration of the loop runs.
struct Expert {
    Subgraph& body;
    Var index;

    /// Applies this expert's linear layer. The first axis of `weights` and `bias` runs over all experts.
    Var project(Var x, Var weights, const std::optional<Var>& bias, bool isTransposed = true) const {
        const Var own = gather(body(weights), 0, {index});
        const Var y = matmul(x, isTransposed ? transpose(own, {1, 0}) : own);
        return bias ? y + gather(body(*bias), 0, {index}) : y;
    }
};

/// Returns y[token, k] = apply(expert choices[token, k], x[token]), whose rows have this `width`.
Var applyExperts(Var x, Var choices, Var expertCount, Var width, const std::function<Var(const Expert&, Var)>& apply) {
    if (x.rank() != 2 || choices.rank() != 2) invalid("the tokens and their choices must be matrices");
    const Var none = expand(x.integer(0), {expertCount});
    const Var chosen = toList(add(NonZero{}, {scatter(none, 0, {toList(choices)}, x.integer(1))}));
    const Var zeros = expand(x.scalar(0), {choices.sizes(), width});
    return repeat(chosen.size(0), {zeros}, {chosen}, [&](Subgraph& body) {
        const Expert expert{body, body.input(2)};
        const Vars routed = unstack(add(NonZero{}, {equal(toInteger(body(choices)), expert.index)}), 0, 2);
        return Vars{scatter(body.input(1), 0, routed, apply(expert, gather(body(x), 0, {routed[0]})))};
    })[0];
}

Items groupedMatMul(SourceNode& n) {
    const bool isTransposed = n.integer("transB", 0) != 0;
    return applyExperts(n[0], n[2], n[1].size(0), n[1].size(isTransposed ? 1 : 2), [&](const Expert& expert, Var x) {
        return expert.project(x, n[1], n.optional(3), isTransposed);
    });
}

/// One linear layer of all the experts. The weights are [experts, outputs, inputs].
struct Layer {
    Var weights;
    std::optional<Var> bias;
};

/// Applies an expert's activation. `x` is the result of the first layer, and `up` that of the third, if there is one.
Var activateExpert(SourceNode& n, Var x, std::optional<Var> up) {
    const std::string kind = n.text("activation_type", "relu");
    const int64_t fusion = n.integer("swiglu_fusion", 0);
    const double alpha = n.real("activation_alpha", 1);
    const double beta = n.real("activation_beta", 0);
    const double limit = n.real("swiglu_limit", INFINITY);
    const bool limitsLast = n.flag("swiglu_limit_after_activation");
    if (kind == "swiglu" || kind == "geglu") {
        if (!up) {
            const Vars halves = fusion == 2 ? chunks(x, -1, 2) : unstack(splitAxis(x, -1, {-1, 2}), -1, 2);
            x = halves[0];
            up = halves[1];
        }
        if (kind == "geglu") return call(Function::GeluTanh, {x}) * *up;
        if (!limitsLast) x = minimum(x, limit);
        x = x * sigmoid(times(x, alpha));
        return (limitsLast ? minimum(x, limit) : x) * (clip(*up, -limit, limit) + beta);
    }
    const auto function = n.choice<Function>("activation_type", {{"relu", Function::Relu},
                                                                 {"gelu", Function::GeluTanh},
                                                                 {"silu", Function::Silu},
                                                                 {"identity", Function::Identity}});
    return up ? call(function, {x}) * *up : call(function, {x});
}

/// Runs the router's top k experts on each token, and sums their results weighted by the router's softmax, or by
/// `mixing` if it is given.
Var mixExperts(SourceNode& n, const Layer& first, const Layer& second, const std::optional<Layer>& third,
               const std::optional<Var>& mixing) {
    if (n.flag("use_sparse_mixer")) unsupported("use_sparse_mixer is not supported");
    const Var choices = topK(n[1], n[1].integer(n.integer("k", 1)), -1)[1];
    Var routingWeights = gatherElements(mixing.value_or(softmax(n[1], -1)), choices, -1);
    if (n.flag("normalize_routing_weights")) routingWeights = routingWeights / sum(routingWeights, {-1});
    const Var tokens = flatten(n[0], n[0].axis(-1));
    const Var results = applyExperts(tokens, choices, n[1].size(-1), tokens.size(1), [&](const Expert& expert, Var x) {
        const auto through = [&](const Layer& layer, Var input) {
            return expert.project(input, layer.weights, layer.bias);
        };
        return through(second,
                       activateExpert(n, through(first, x), third ? std::optional(through(*third, x)) : std::nullopt));
    });
    return reshape(sum(results * unsqueeze(routingWeights, {2}), {1}), {n[0].sizes()});
}

Items mixtureOfExperts(SourceNode& n) {
    n.expectNoInputFrom(8);
    const auto layer = [&](int input) { return Layer{n[input], n.optional(input + 1)}; };
    return mixExperts(n, layer(2), layer(4), n.optional(6) ? std::optional(layer(6)) : std::nullopt, std::nullopt);
}

Items quantizedMixtureOfExperts(SourceNode& n) {
    n.expectNoInputFrom(15);
    n.ignore("accuracy_level");  // It permits less precision than float32, but does not require it.
    n.choice<bool>("quant_type", {{"int", true}});
    if (n.integer("weights_prepacked", 0) > 0) unsupported("weights that are packed for CUDA are not supported");
    const auto layer = [&](int number) {
        const int input = 3 * number - 1;
        const int64_t bits =
            n.integer(formatted("fc{}_expert_weight_bits", number), n.integer("expert_weight_bits", 4));
        if (!n[input].constant() || n[input].rank() != 3 || bits < 1)
            unsupported("the weights must be constant, and have rank 3");
        const Sizes sizes = evaluate(n[input].shape());
        const int64_t length = sizes[2] * 8 / bits;
        const int64_t block = n[input + 1].rank() == 3 ? n.integer("block_size") : length;
        n.ignore("block_size");
        return Layer{
            dequantizeRows(n[input], n[input + 1], n.optional(10 + number), bits, {sizes[0], sizes[1]}, length, block),
            n.optional(input + 2)};
    };
    n.ignore("fc3_expert_weight_bits");
    return mixExperts(n, layer(1), layer(2), n.optional(8) ? std::optional(layer(3)) : std::nullopt, n.optional(14));
}

}  // namespace

const Lowerings kExpertOps = {
    {"GroupedMatMul", groupedMatMul},
    {"com.microsoft.MoE", mixtureOfExperts},
    {"com.microsoft.QMoE", quantizedMixtureOfExperts},
};

}  // namespace minnow::impl::onnx
