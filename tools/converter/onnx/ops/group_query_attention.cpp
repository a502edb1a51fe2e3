// Lowers ONNX Runtime's ops for LLM decoders: GroupQueryAttention (GQA) with its KV cache, sliding window and attention
// sinks, and the rotary embeddings (RoPE and multimodal RoPE).

#include <cmath>
#include <functional>

#include "converter/lowering/attention.hpp"
#include "converter/onnx/ops/ops.hpp"

namespace minnow::impl::onnx {
namespace {

/// The token positions of one prefill or decode step. Each sequence of the batch has its own length.
struct DecodeStep {
    Var start;           ///< [batch, 1]: the number of past tokens.
    Var end;             ///< [batch, 1]: the number of tokens after this step, without padding.
    Var tokenPositions;  ///< [batch, tokens]: the position of each new token.
    Var total;           ///< An upper bound on `end`.
    Var reach;           ///< An upper bound on `tokenPositions`, which padding may take past `total`.
};

/// The keys or the values of a step, joined with those in the KV cache.
struct Cached {
    Var all;      ///< The rows that the queries attend to.
    Var first;    ///< [batch, 1]: the position that row 0 of `all` has.
    Var present;  ///< The cache for the next step.
};

/// Returns the indices of these rows, [batch, count], in each head of a cache.
Vars rowsOfHeads(Var cache, Var rows) {
    return elementIndices(expand(unsqueeze(rows, {1}), {cache.sizes(0, 2), rows.size(1)}), 2);
}

/// Writes x into a KV cache that has a row for each position. The cache may be longer than any sequence.
Cached appendToCache(Var past, Var x, const DecodeStep& step) {
    const Var all =
        scatter(fitAxis(past, 2, maximum(past.size(2), step.total)), 0, rowsOfHeads(x, step.tokenPositions), x);
    return {all, x.integers({0}), all};
}

/// Writes x into a sliding-window KV cache, which holds the latest positions from row 0 on. When it is full, it drops
/// all the rows that the window no longer needs. A cache that is shorter than the window, such as an empty one, grows
/// to it.
Cached slideCache(Var past, Var x, const DecodeStep& step, int64_t window) {
    if (window < 1) invalid("a sliding_window_cache needs a local_window_size");
    const Var capacity = maximum(past.size(2), x.integer(window));
    const Var atOnce = capacity - x.integer(window - 1);
    const auto dropped = [&](Var count) { return (maximum(count - capacity, 0) + atOnce - 1) / atOnce * atOnce; };
    const Var first = dropped(step.start);
    const Var room = fitAxis(past, 2, minimum(capacity + x.size(2), step.reach));
    const Var all = scatter(room, 0, rowsOfHeads(x, step.tokenPositions - first), x);
    const Var kept = dropped(step.end) + iota(capacity);
    const Var present = gather(all, 0, rowsOfHeads(x, minimum(kept, step.end - 1) - first));
    return {all, first, select(unsqueeze(kept < step.end, {1, 3}), present, 0)};
}

/// Returns the softmax with an attention sink: one more score in the denominator, which has no value vector.
Var softmaxWithSinks(Var scores, Var sinks) {
    const Var maxScore = maximum(largest(scores, {-1}), sinks);
    const Var powers = exp(scores - maxScore);
    return powers / (sum(powers, {-1}) + exp(sinks - maxScore));
}

DecodeStep stepOf(SourceNode& n) {
    const Var count = n[0].size(1);
    const Var end = alongAxis(toInteger(n[5]), 0, 2) + 1;
    const Var start = maximum(end - (n.optional(16) ? alongAxis(toInteger(n[16]), 0, 2) : count), 0);
    const Var total = toList(toInteger(n[6]));
    return {start, end, start + iota(count), total, n.optional(16) ? total + count : total};
}

void refuseQuantizedCache(SourceNode& n) {
    for (const char* name : {"k_quant_type", "v_quant_type"}) n.choice<bool>(name, {{"NONE", true}});
    if (n.integer("kv_cache_bit_width", 0) != 0 || n.optional(12) || n.optional(13))
        unsupported("a quantized KV cache is not supported");
}

Items groupQueryAttention(SourceNode& n) {
    n.expectNoInputFrom(17);
    refuseQuantizedCache(n);
    if (n.integer("qk_output", 0) != 0) unsupported("qk_output is not supported");
    const int64_t heads = n.integer("num_heads");
    const int64_t keyHeads = n.integer("kv_num_heads");
    Vars qkv = n.optional(1)
                   ? Vars{splitHeads(n[0], heads), splitHeads(n[1], keyHeads), splitHeads(n[2], keyHeads)}
                   : split(splitHeads(n[0], heads + 2 * keyHeads), 1, n[0].integers({heads, keyHeads, keyHeads}));
    const DecodeStep step = stepOf(n);
    const bool interleaved = n.flag("rotary_interleaved");
    for (int i = 0; i < 2; ++i) {
        const double epsilon = n.real(i == 0 ? "q_norm_epsilon" : "k_norm_epsilon", n.real("qk_norm_epsilon", 1e-6));
        if (n.optional(14 + i)) qkv[i] = normalize(qkv[i], {-1}, epsilon, false).y * n[14 + i];
        const Var ids = n.optional(9).value_or(step.tokenPositions);
        if (n.flag("do_rotary")) qkv[i] = rotate(qkv[i], gather(n[7], 0, {ids}), gather(n[8], 0, {ids}), interleaved);
    }
    const int64_t window = n.integer("local_window_size", -1);
    const bool slides = n.flag("sliding_window_cache");
    const auto cached = [&](Var x, int input) {
        // Exporters leave the cache's head size dynamic, so the reshape fixes it.
        const Var given = n.optional(input).value_or(slice(x, 2, 0, 0));
        const Var past = reshape(given, {x.sizes(0, 2), given.size(2), x.size(3)});
        return slides ? slideCache(past, x, step, window) : appendToCache(past, x, step);
    };
    const Cached keys = cached(qkv[1], 3);
    const Cached values = cached(qkv[2], 4);

    AttentionBuilder attention(qkv[0], keys.all, values.all, n.real("scale", 0), n.real("softcap", 0));
    const Var cachePositions = alongAxis(keys.first, 0, 4) + iota(keys.all.size(2));
    if (const std::optional<Var> bias = n.optional(10)) {
        // The bias has a column for each position. Keys past its last column are always masked.
        const Var whole = expand(*bias, {qkv[0].size(0), bias->integers({1, 1, 1})});
        const Var columns = expand(minimum(cachePositions, whole.size(3) - 1), {whole.sizes(0, 3), keys.all.size(2)});
        attention.addBias(slides ? gather(whole, 0, elementIndices(columns, 3)) : fitAxis(*bias, 3, keys.all.size(2)));
    }
    const bool isCausal = n.flag("causal", true);
    if (!isCausal) attention.addMask(cachePositions < alongAxis(step.end, 0, 4));
    // The window counts the query's own position, so one of 0 leaves only later keys.
    if (window == 0) attention.addMask(unsqueeze(step.tokenPositions, {1, 3}) < cachePositions);
    attention.setWindow(window > 0 ? window - 1 : -1, isCausal ? 0 : -1, slides ? step.start - keys.first : step.start);
    const bool hasSinks = n.integer("smooth_softmax", 0) > 0 || n.optional(11);
    const Var sinks = n.optional(11) ? alongAxis(n[11], 1, 4) : qkv[0].scalar(0);
    const Var y = hasSinks ? weighValues(softmaxWithSinks(attention.scores(), sinks), values.all) : attention.result();
    return Vars{joinHeads(y), keys.present, values.present};
}

/// Rotates the first input by the angles that `lookUp` picks from a table of cosines or sines.
Var rotateBy(SourceNode& n, const std::function<Var(Var table, Var tokens)>& lookUp) {
    if (n.real("scale", 1) != 1 || n.flag("is_packed_batching"))
        unsupported("a scale and packed batches are not supported");
    const int64_t heads = n.integer("num_heads", 0);
    const int64_t width = n.integer("rotary_embedding_dim", 0);
    const bool isFlat = n[0].rank() == 3;
    Var x = n[0];
    if (isFlat)
        x = heads > 0 ? splitHeads(x, heads)
                      : moveAxis(splitAxis(x, 2, {-1, 2 * n[2].shape()[n[2].axis(1)].number()}), 2, 1);
    const auto table = [&](int index) {
        return slice(lookUp(n[index], x.size(2)), -1, 0, width > 0 ? width / 2 : kEnd);
    };
    const Var y = rotate(x, table(2), table(3), n.flag("interleaved"));
    return isFlat ? joinHeads(moveAxis(y, 1, 2)) : y;
}

Items microsoftRotaryEmbedding(SourceNode& n) {
    return rotateBy(n, [&](Var table, Var tokens) {
        return gather(table, 0, {n[1].rank() == 2 ? n[1] : unsqueeze(n[1] + iota(tokens), {0})});
    });
}

/// Lowers multimodal RoPE. A token has a position in time, height and width, and each pair of a head's channels rotates
/// by one of the three.
Items multimodalRotaryEmbedding(SourceNode& n) {
    const Sizes sections = n.integers("mrope_section");
    if (sections.size() != 3) invalid("the mrope_section needs 3 numbers");
    const Var lengths = n[1].integers(sections);
    const Var pairs = iota(n[2].size(1));
    const Var streams = n.flag("mrope_layout")
                            ? select(pairs / 3 < gather(lengths, 0, {pairs % 3}), pairs % 3, 0)
                            : toInteger(at(lengths, 0) <= pairs) + toInteger(at(lengths, 0) + at(lengths, 1) <= pairs);
    const Var tokenPositions = gather(moveAxis(n[1], 0, -1), -1, {streams});
    return rotateBy(n, [&](Var table, Var /*tokens*/) { return gather(table, 0, {tokenPositions, pairs}); });
}

}  // namespace

const Lowerings kGroupQueryAttentionOps = {
    {"com.microsoft.GroupQueryAttention", groupQueryAttention},
    {"com.microsoft.MRotaryEmbedding", multimodalRotaryEmbedding},
    {"com.microsoft.RotaryEmbedding", microsoftRotaryEmbedding},
};

}  // namespace minnow::impl::onnx
