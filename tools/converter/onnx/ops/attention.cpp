// Lowers the standard Attention op (scaled dot-product attention with masks, grouped heads and a KV cache) and
// RotaryEmbedding (RoPE). ONNX Runtime's variants are in microsoft.cpp and group_query_attention.cpp.

#include <array>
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
    n.ignore("softmax_precision");  // The softmax is never less precise than float32.
    const AttentionBuilder scaled(queries, keys, values, n.real("scale", 0));
    const AttentionBuilder capped(queries, keys, values, n.real("scale", 0), n.real("softcap", 0));

    AttentionBuilder masked = capped;
    if (std::optional<Var> mask = n.optional(3)) {
        const bool isBool = mask->type() == DataType::Bool;
        if (!isBool) mask = cast(*mask, queries.type());
        if (mask->rank() > 0 && mask->shape().back() != 1 && mask->shape().back() != keys.shape()[2])
            mask = fitAxis(*mask, -1, keys.size(2), isBool ? 0 : -INFINITY);
        isBool ? masked.addMask(*mask) : masked.addBias(*mask);
    }
    if (n.optional(6)) masked.addMask(iota(keys.size(2)) < alongAxis(n[6], 0, 4));
    // The queries' positions follow the KV cache. Without one, and with key lengths, they are those of the last
    // unpadded keys.
    const Var starts = n.optional(4) ? n[4].size(2) : (n.optional(6) ? n[6] - queries.size(2) : keys.integers({0}));
    const int64_t left = n.integer("left_window_size", -1);
    const int64_t right = n.integer("right_window_size", -1);
    if (left < -1 || right < -1) invalid("a window's size must be -1 or more");
    masked.setWindow(left, n.flag("is_causal") ? 0 : right, starts);
    if (n.optional(3) || n.optional(6) || left >= 0) masked.zeroNaN();

    const Var y = masked.result();
    Vars results{isFlat ? joinHeads(y) : moveAxis(y, 2, 1), keys, values};
    const int64_t shown = n.integer("qk_matmul_output_mode", 0);
    if (shown < 0 || shown > 3) unsupported("the qk_matmul_output_mode {} is not supported", shown);
    if (n.wantsOutput(3))
        results.push_back(shown == 3 ? masked.weights() : std::array{scaled, capped, masked}[shown].scores());
    return results;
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
    return isFlat ? joinHeads(moveAxis(y, 1, 2)) : y;
}

}  // namespace

const Lowerings kAttentionOps = {
    {"Attention", attention},
    {"RotaryEmbedding", rotaryEmbedding},
};

}  // namespace minnow::impl::onnx
