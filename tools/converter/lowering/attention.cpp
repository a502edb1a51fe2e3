#include "converter/lowering/attention.hpp"

namespace minnow::impl::converter {
namespace {

Var groupedProduct(Var a, Var b) {
    if (a.rank() != 4 || b.rank() != 4) invalid("{} and {} must have rank 4", toText(a.shape()), toText(b.shape()));
    if (a.shape()[1] == b.shape()[1]) return matmul(a, b);
    return mergeAxes(
        matmul(reshape(a, {a.size(0), b.size(1), a.size(1) / b.size(1), a.sizes(2, 4)}), unsqueeze(b, {2})), 1, 3);
}

}  // namespace

Var attentionScores(Var queries, Var keys, double scale) {
    const Var factor = scale != 0 ? queries.scalar(scale) : 1 / sqrt(cast(toScalar(queries.size(-1)), queries.type()));
    return groupedProduct(queries, moveAxis(keys, -1, -2)) * factor;
}

Var attend(Var weights, Var values) { return groupedProduct(cast(weights, values.type()), values); }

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
