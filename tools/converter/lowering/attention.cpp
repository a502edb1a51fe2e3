#include "converter/lowering/attention.hpp"

namespace minnow::impl::converter {
namespace {

/// Splits the heads on axis 1 of `x` into [key heads, group].
Var grouped(Var x, Var keyHeads) { return reshape(x, {x.size(0), keyHeads, x.size(1) / keyHeads, x.sizes(2, 4)}); }

void expectHeads(Var x) {
    if (x.rank() != 4) invalid("{} must have rank 4", toText(x.shape()));
}

}  // namespace

Var attentionScores(Var queries, Var keys, double scale) {
    expectHeads(queries);
    expectHeads(keys);
    const Var factor = scale != 0 ? queries.scalar(scale) : 1 / sqrt(cast(toScalar(queries.size(-1)), queries.type()));
    const Var columns = moveAxis(keys, -1, -2);
    if (queries.shape()[1] == keys.shape()[1]) return matmul(queries, columns) * factor;
    return matmul(grouped(queries, keys.size(1)), unsqueeze(columns, {2})) * factor;
}

Var broadcastToScores(Var x, Var scores) {
    if (scores.rank() == 4 || x.rank() < 3) return x;
    if (x.rank() == 3) x = unsqueeze(x, {0});
    expectHeads(x);
    return x.shape()[1] == 1 ? unsqueeze(x, {1}) : grouped(x, minimum(x.size(1), scores.size(1)));
}

Var attend(Var weights, Var values) {
    expectHeads(values);
    return ungrouped(matmul(cast(weights, values.type()), weights.rank() == 5 ? unsqueeze(values, {2}) : values));
}

Var rotate(Var x, Var cosines, Var sines, bool interleaved) {
    const Var width = cosines.size(-1) * 2;
    const int64_t side = interleaved ? -1 : -2;
    const Var pairs = splitAxis(slice(x, -1, x.integer(0), width), -1, interleaved ? Sizes{-1, 2} : Sizes{2, -1});
    const Var a = pick(pairs, side, 0);
    const Var b = pick(pairs, side, 1);
    const Var c = unsqueeze(cosines, {1});
    const Var s = unsqueeze(sines, {1});
    const Var turned = mergeAxes(stack({c * a - s * b, s * a + c * b}, side), 3, 5);
    return turned.shape().back() == x.shape().back() ? turned : concat({turned, slice(x, -1, width, x.size(-1))}, -1);
}

}  // namespace minnow::impl::converter
