// Lowers the fused com.microsoft ops that ONNX Runtime's optimizers write: Attention, MultiHeadAttention, and the fused
// norms, GELUs, Conv and Gemm. Their pointwise parts become nodes of their own, and fuse again as epilogues.

#include <cmath>

#include "converter/lowering/attention.hpp"
#include "converter/onnx/ops/ops.hpp"

namespace minnow::impl::onnx {
namespace {

/// Returns which keys are unmasked. The mask holds lengths [batch], ends and then starts [2 * batch], or flags [batch,
/// keys] or [batch, queries, keys].
Var visibleKeys(Var mask, Var keys) {
    if (mask.rank() > 3) unsupported("a mask of rank {} is not supported", mask.rank());
    if (mask.rank() > 1) return 0 < unsqueeze(mask, mask.rank() == 2 ? Axes{1, 2} : Axes{1});
    const Var batch = keys.size(0);
    const auto part = [&](Var first) {
        return alongAxis(slice(concat({toInteger(mask), toInteger(mask) * 0}), 0, first, first + batch), 0, 4);
    };
    const Var all = iota(keys.size(2));
    return all < part(mask.integer(0)) && part(batch) <= all;
}

Var maskedAttention(SourceNode& n, const Vars& qkv, const std::optional<Var>& mask, const std::optional<Var>& bias) {
    AttentionBuilder attention(qkv[0], qkv[1], qkv[2], n.real("scale", 0));
    if (bias) attention.addBias(*bias);
    const double penalty = n.real("mask_filter_value", -10000);
    if (mask) attention.addBias(select(visibleKeys(*mask, qkv[1]), qkv[0].scalar(0), penalty));
    if (n.flag("unidirectional")) attention.setWindow(-1, 0, qkv[1].size(2) - qkv[0].size(2));
    return joinHeads(attention.result());
}

Items packedQkvAttention(SourceNode& n) {
    if (n.flag("do_rotary") || n.flag("past_present_share_buffer"))
        unsupported("do_rotary and past_present_share_buffer are not supported");
    const Var all = plus(matmul(n[0], n[1]), n.optional(2));
    Vars qkv =
        n.has("qkv_hidden_sizes") ? split(all, 2, all.integers(n.integers("qkv_hidden_sizes"))) : chunks(all, 2, 3);
    if (qkv.size() != 3) invalid("it needs three qkv_hidden_sizes");
    for (Var& part : qkv) part = splitHeads(part, n.integer("num_heads"));
    for (int i = 0; n.optional(4) && i < 2; ++i) qkv[1 + i] = concat({pick(n[4], 0, i), qkv[1 + i]}, 2);
    const Var y = maskedAttention(n, qkv, n.optional(3), n.optional(5));
    return n.wantsOutput(1) ? Vars{y, stack({qkv[1], qkv[2]}, 0)} : Vars{y};
}

Items multiHeadAttention(SourceNode& n) {
    n.expectNoInputFrom(8);
    Vars qkv;
    for (int i = 0; i < 3; ++i) {
        // The query or the key input may also hold those after it, packed as [batch, positions, heads, parts, depth].
        const int source = n.optional(i) ? i : (n.optional(1) ? 1 : 0);
        Var x = n[source].rank() == 5 ? mergeAxes(pick(n[source], 3, i - source), 2, 4) : n[i];
        if (x.rank() == 3 && n.optional(3)) {
            const Var start = i == 0 ? x.integers({0}) : qkv[0].size(1) * qkv[0].size(3) * i;
            x = x + slice(n[3], 0, start, start + x.size(2));
        }
        if (x.rank() == 3) x = splitHeads(x, n.integer("num_heads"));
        qkv.push_back(i > 0 && n.optional(5 + i) ? concat({n[5 + i], x}, 2) : x);
    }
    return Vars{maskedAttention(n, qkv, n.optional(4), n.optional(5)), qkv[1], qkv[2]};
}

Items embedLayerNorm(SourceNode& n) {
    n.flag("mask_index_type");  // It says whether the second output is used.
    const Var ids = n[0];
    Var all = gather(n[2], 0, {ids}) + gather(n[3], 0, {n.optional(8).value_or(iota(ids.size(1)))});
    if (n.optional(1)) all = all + gather(n[4], 0, {n[1]});
    const Var lengths = sum(n.optional(7).value_or(ids * 0), {1}, false);
    return Vars{normalize(all, {-1}, n.real("epsilon", 1e-12)).y * n[5] + n[6], lengths, all};
}

template <bool Centers>
Items skipLayerNorm(SourceNode& n) {
    const Var all = plus(n[0], n.optional(Centers ? 4 : 3)) + n[1];
    const Normalized x = normalize(all, {-1}, n.real("epsilon", 1e-12), Centers);
    return Vars{plus(x.y * n[2], Centers ? n.optional(3) : std::nullopt), x.mean, x.inverseDeviation, all};
}

Items microsoftGroupNorm(SourceNode& n) {
    const bool isLast = n.flag("channels_last", true);
    const Var x = isLast ? moveAxis(n[0], -1, 1) : n[0];
    const Var y =
        withBias(normalizeGroups(x, n.integer("groups"), n.real("epsilon", 1e-5)) * alongAxis(n[1], 1, x.rank()), n[2]);
    return moveAxis(n.flag("activation") ? y * sigmoid(y) : y, 1, isLast ? -1 : 1);
}

Items fusedMatMul(SourceNode& n) {
    const auto operand = [&](int index, std::string_view batch, std::string_view transposed) {
        const Var x = n.flag(batch) ? moveAxis(n[index], 0, -2) : n[index];
        return n.flag(transposed) && x.rank() > 1 ? moveAxis(x, -1, -2) : x;
    };
    return times(matmul(operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB")), n.real("alpha", 1));
}

Items fusedGemm(SourceNode& n) {
    std::vector<double> alphas(n.has("activation_alpha") ? 1 : 0, n.real("activation_alpha", 0));
    std::vector<double> betas(n.has("activation_beta") ? 1 : 0, n.real("activation_beta", 0));
    return activate(n.text("activation"), gemm(n), alphas, betas);
}

Items fusedConv(SourceNode& n) {
    std::vector<double> alphas = n.reals("activation_params");
    std::vector<double> betas(alphas.size() > 1 ? 1 : 0, alphas.empty() ? 0 : alphas.back());
    const Var y = plus(withBias(convolve(n, n[0], n[1]), n.optional(2)), n.optional(3));
    return n.has("activation") ? activate(n.text("activation"), y, alphas, betas) : y;
}

Items biasSplitGelu(SourceNode& n) {
    const Vars halves = chunks(n[0] + n[1], -1, 2);
    return halves[0] * call(Function::Gelu, {halves[1]});
}

Items gatedAdd(SourceNode& n) { return n[0] + n[1] * (n.optional(3) ? sigmoid(matmul(n[2], n[3])) : n[2]); }

}  // namespace

const Lowerings kMicrosoftOps = {
    {"com.microsoft.Attention", packedQkvAttention},
    {"com.microsoft.BiasAdd", [](SourceNode& n) -> Items { return n[0] + n[1] + n[2]; }},
    {"com.microsoft.BiasGelu", [](SourceNode& n) -> Items { return call(Function::Gelu, {n[0] + n[1]}); }},
    {"com.microsoft.BiasSplitGelu", biasSplitGelu},
    {"com.microsoft.EmbedLayerNormalization", embedLayerNorm},
    {"com.microsoft.FastGelu",
     [](SourceNode& n) -> Items { return call(Function::GeluTanh, {plus(n[0], n.optional(1))}); }},
    {"com.microsoft.FusedConv", fusedConv},
    {"com.microsoft.FusedGemm", fusedGemm},
    {"com.microsoft.FusedMatMul", fusedMatMul},
    {"com.microsoft.GatedAdd", gatedAdd},
    {"com.microsoft.Gelu", [](SourceNode& n) -> Items { return call(Function::Gelu, {n[0]}); }},
    {"com.microsoft.GroupNorm", microsoftGroupNorm},
    {"com.microsoft.MultiHeadAttention", multiHeadAttention},
    {"com.microsoft.QuickGelu",
     [](SourceNode& n) -> Items { return n[0] * sigmoid(times(n[0], n.real("alpha", 1.702))); }},
    {"com.microsoft.SkipLayerNormalization", skipLayerNorm<true>},
    {"com.microsoft.SkipSimplifiedLayerNormalization", skipLayerNorm<false>},
};

}  // namespace minnow::impl::onnx
