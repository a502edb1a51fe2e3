// Lowers the standard Attention op (scaled dot-product attention with masks, grouped heads and a KV cache) and
// RotaryEmbedding (RoPE). ONNX Runtime's variants are in microsoft.cpp and group_query_attention.cpp.

#include <cmath>

#include "converter/lowering/attention.hpp"
#include "converter/onnx/ops/ops.hpp"

namespace minnow::impl::onnx {
namespace {

Items attention(SourceNode& n) {
    const bool isFlat = n[0].rank() == 3;
    const auto inHeads = [&](int index, std::string_view count) {
        n.ignore(count);  // At rank 4 the shape gives the number of heads.
        return isFlat ? splitHeads(n[index], n.integer(count)) : n[index];
    };
    const auto withPast = [&](Var now, int index) { return n.optional(index) ? concat({n[index], now}, 2) : now; };
    const Var keys = withPast(inHeads(1, "kv_num_heads"), 4);
    const Var values = withPast(inHeads(2, "kv_num_heads"), 5);
    const Var queries = inHeads(0, "q_num_heads");
    const Var scores = attentionScores(queries, keys, n.real("scale", 0));

    const Var capped = softCap(scores, n.real("softcap", 0));
    Var masked = capped;
    const auto addBias = [&](Var bias) { masked = masked + broadcastToScores(bias, scores); };
    const auto allow = [&](Var seen) { addBias(select(seen, scores.scalar(0), -INFINITY)); };
    if (const std::optional<Var> mask = n.optional(3)) {
        const Var bias =
            mask->type() == DataType::Bool ? select(*mask, scores.scalar(0), -INFINITY) : cast(*mask, scores.type());
        addBias(bias.rank() == 0 || bias.shape().back() == 1 ? bias : fitAxis(bias, -1, keys.size(2), -INFINITY));
    }
    // The queries' positions follow the KV cache. Without one, and with key lengths, they are those of the last
    // unpadded keys.
    const Var before = n.optional(4)   ? n[4].size(2)
                       : n.optional(6) ? alongAxis(n[6], 0, 4) - queries.size(2)
                                       : keys.integer(0);
    const Var queryPositions = positions(queries, 2) + before;
    const int64_t left = n.integer("left_window_size", -1);
    const int64_t right = n.integer("right_window_size", -1);
    if (left < -1 || right < -1) invalid("a window's size must be -1 or more");
    if (n.flag("is_causal")) allow(keyPositions(keys) <= queryPositions);
    if (left >= 0) allow(queryPositions - queryPositions.integer(left) <= keyPositions(keys));
    if (right >= 0) allow(keyPositions(keys) <= queryPositions + queryPositions.integer(right));
    if (n.optional(6)) allow(keyPositions(keys) < alongAxis(n[6], 0, 4));

    const DataType precision = n.type("softmax_precision", scores.type());
    Var weights =
        cast(softmax(cast(masked, isHalfPrecision(precision) ? scores.type() : precision), -1), scores.type());
    // A query whose keys are all masked gives zeros instead of NaN.
    if (n.optional(3) || n.optional(6) || left >= 0)
        weights = select(!equal(weights, weights), weights.scalar(0), weights);
    const int64_t shown = n.integer("qk_matmul_output_mode", 0);
    if (shown < 0 || shown > 3) unsupported("the qk_matmul_output_mode {} is not supported", shown);
    const Var y = cast(attend(weights, values), scores.type());
    return Vars{isFlat ? joinHeads(y) : y, keys, values, ungrouped(Vars{scores, capped, masked, weights}[shown])};
}

Items rotaryEmbedding(SourceNode& n) {
    const bool isFlat = n[0].rank() == 3;
    n.ignore("num_heads");
    const Var x = isFlat ? splitHeads(n[0], n.integer("num_heads")) : n[0];
    const int64_t width = n.integer("rotary_embedding_dim", 0);
    const auto table = [&](int index) {
        const Var rows = n.optional(3) ? gather(n[index], 0, {n[3]}) : n[index];
        return width > 0 ? slice(rows, -1, 0, width / 2) : rows;
    };
    const Var y = rotate(x, table(1), table(2), n.flag("interleaved"));
    return isFlat ? joinHeads(y) : y;
}

}  // namespace

const Lowerings kAttentionOps = {
    {"Attention", attention},
    {"RotaryEmbedding", rotaryEmbedding},
};

}  // namespace minnow::impl::onnx
