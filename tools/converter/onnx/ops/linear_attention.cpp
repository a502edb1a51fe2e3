// Lowers the decoder layers that keep a recurrent state of fixed size in place of a KV cache, as in Gated DeltaNet,
// Mamba and LFM2: linear attention, causal convolution with state, and their gates and norms.

#include "converter/onnx/ops/ops.hpp"
#include "core/composite/control_flow.hpp"

namespace minnow::impl::onnx {
namespace {

Var silu(Var x) { return x * sigmoid(x); }

/// Refuses ONNX Runtime's other layouts of the state: the attributes that select them must have their defaults.
void expectPlainState(SourceNode& n) {
    for (const char* name :
         {"state_window", "state_length", "state_update_capacity", "input_channels", "input_channel_offset"}) {
        if (n.integer(name, 0) != 0) unsupported("the attribute \"{}\" must be 0", name);
    }
    if (n.integer("ndim", 1) != 1 || n.integer("state_channels_last", -1) != -1)
        unsupported("only one spatial axis is supported, with the state in the input's layout");
}

Items causalConv(SourceNode& n) {
    expectPlainState(n);
    const bool isLast = n.flag("channels_last");
    const auto toChannelsFirst = [&](Var x) { return isLast ? moveAxis(mergeAxes(x, 2, x.rank()), 2, 1) : x; };
    const auto toOwnLayout = [&](Var x) {
        return isLast ? reshape(moveAxis(x, 1, 2), {x.size(0), x.size(2), n[0].sizes(2, n[0].rank())}) : x;
    };
    const Var x = toChannelsFirst(n[0]);
    const int64_t dilation = n.integer("dilation", 1);
    if (dilation < 1) invalid("the dilation is {}", dilation);
    const Var history = (n[1].size(2) - 1) * x.integer(dilation);
    const Var past = n.optional(3) ? toChannelsFirst(n[3]) : expand(x.scalar(0), {x.sizes(0, 2), history});
    const Var all = concat({reshape(past, {x.sizes(0, 2), history}), x}, 2);
    // One element of padding leaves room for a window even if there are no tokens.
    const Conv conv{{{1}, {dilation}, {0, 1}}, n[1].shape()[0].number()};
    Var y = withBias(add(conv, {all, n[1]}), n.optional(2));
    if (n.choice<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}})) y = silu(y);
    return Vars{toOwnLayout(slice(y, 2, x.integer(0), x.size(2))), toOwnLayout(slice(all, 2, x.size(2), all.size(2)))};
}

/// Reshapes and transposes [batch, tokens, heads * depth] to [tokens, batch, heads, depth].
Var byToken(Var x, int64_t heads) { return moveAxis(splitAxis(x, 2, {heads, -1}), 1, 0); }

/// Repeats each head of [tokens, batch, heads, depth] until there are `count`, if there are fewer.
Var atLeastHeads(Var x, int64_t count) {
    const Dim heads = x.shape()[2];
    if ((heads - count).isNonNegative()) return x;
    if (heads.isNumber() && count / heads * heads != count) invalid("{} heads cannot share {}", count, heads.text());
    return gather(x, 2, {iota(x.integer(count)) * x.size(2) / x.integer(count)});
}

/// Lowers linear attention to a loop over the tokens. Each head's state is a matrix [key depth, value depth], which
/// each token decays, updates and reads.
Items linearAttention(SourceNode& n) {
    expectPlainState(n);
    n.ignore("chunk_size");  // It is a hint for speed.
    const auto [decays, isDelta] = n.choice<std::pair<bool, bool>>("update_rule", {{"gated_delta", {true, true}},
                                                                                   {"linear", {false, false}},
                                                                                   {"gated", {true, false}},
                                                                                   {"delta", {false, true}}});
    const int64_t keyHeads = n.integer("kv_num_heads");
    const int64_t heads = n.integer("v_num_heads", 0) != 0 ? n.integer("v_num_heads") : keyHeads;
    if (heads < 1) invalid("it has {} heads", heads);
    const Var queries = atLeastHeads(byToken(n[0], n.integer("q_num_heads")), heads);
    // ONNX Runtime lets the keys have fewer heads than kv_num_heads says.
    const Vars keyShape{n[1].sizes(0, 2), n[1].size(2) / queries.size(3), queries.size(3)};
    const Var keys = atLeastHeads(moveAxis(reshape(n[1], keyShape), 1, 0), heads);
    const Var values = byToken(n[2], heads);

    Vars scanned{splitAxis(queries, 2, {heads, -1}), unsqueeze(keys, {3}), unsqueeze(values, {3})};
    if (decays) scanned.push_back(unsqueeze(exp(byToken(n[4], heads)), {4}));
    if (isDelta) scanned.push_back(unsqueeze(moveAxis(n[5], 1, 0), {3, 4}));
    const Vars shape{values.sizes(1, 3), keys.size(3), values.size(3)};
    const Var first = reshape(n.optional(3).value_or(expand(values.scalar(0), shape)), shape);
    const Vars results =
        repeat(values.size(0), {first}, scanned, [&, decays = decays, isDelta = isDelta](Subgraph& step) {
            const Var key = step.input(3);
            Var state = decays ? step.input(1) * step.input(5) : step.input(1);
            const Var update =
                isDelta ? step.input(1 + scanned.size()) * (step.input(4) - matmul(key, state)) : step.input(4);
            state = state + moveAxis(key, -1, -2) * update;
            const Var y = matmul(step.input(2), state);
            return n.wantsOutput(2) ? Vars{state, y, state} : Vars{state, y};
        });
    const double scale = n.real("scale", 0);
    const Var factor = scale != 0 ? values.scalar(scale) : 1 / sqrt(cast(toScalar(keys.size(3)), values.type()));
    return Vars{mergeAxes(moveAxis(results[1], 0, 1), 2, 5) * factor, results[0], moveAxis(results.back(), 0, 1)};
}

Items linearAttentionGate(SourceNode& n) {
    const Var decay = n[2] * call(Function::Softplus, {n[0] + n[1]});
    return n.optional(3) ? Vars{decay, sigmoid(n[3])} : Vars{decay};
}

/// Lowers GatedRMSNorm, which normalizes the last axis in groups that are as long as the scale.
Items gatedRmsNorm(SourceNode& n) {
    const Var runs = splitAxis(n[0], -1, {-1, product(n[1].shape()).number()});
    const Var y = reshape(normalize(runs, {-1}, n.real("epsilon", 1e-5), false).y * n[1], {n[0].sizes()});
    return y * n.choice<Var (*)(Var)>("activation", {{"silu", silu}, {"swish", silu}, {"sigmoid", sigmoid}})(n[2]);
}

}  // namespace

const Lowerings kLinearAttentionOps = {
    {"CausalConvWithState", causalConv},
    {"LinearAttention", linearAttention},
    {"com.microsoft.CausalConvWithState", causalConv},
    {"com.microsoft.GatedRMSNorm", gatedRmsNorm},
    {"com.microsoft.LinearAttention", linearAttention},
    {"com.microsoft.LinearAttentionGate", linearAttentionGate},
};

}  // namespace minnow::impl::onnx
