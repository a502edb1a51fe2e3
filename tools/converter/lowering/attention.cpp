#include "converter/lowering/attention.hpp"

#include <cmath>

#include "core/composite/decompose.hpp"

namespace minnow::impl::converter {
namespace {

Var withRankOfScores(Var x) { return x.rank() < 4 ? unsqueeze(x, axesOf(4 - x.rank())) : x; }

}  // namespace

AttentionBuilder::AttentionBuilder(Var queries, Var keys, Var values, double scale, double softCap)
    : op_{.scale = scale, .softCap = softCap > 0 ? softCap : 0}, qkv_{queries, keys, cast(values, keys.type())} {
    for (const Var x : qkv_) {
        if (x.rank() != 4) invalid("{} must have rank 4", toText(x.shape()));
    }
    if (scale != 0) return;
    const Dim depth = queries.shape()[3];
    op_.scale = depth.isNumber() ? 1 / std::sqrt(std::max<int64_t>(depth.number(), 1)) : 1;
    if (!depth.isNumber()) qkv_[0] = queries / sqrt(cast(toScalar(queries.size(3)), queries.type()));
}

void AttentionBuilder::addMask(Var isVisible) {
    mask_ = withRankOfScores(mask_ ? *mask_ && isVisible : isVisible);
    op_.hasMask = true;
}

void AttentionBuilder::addBias(Var bias) {
    bias_ = withRankOfScores(plus(cast(bias, qkv_[0].type()), bias_));
    op_.hasBias = true;
}

void AttentionBuilder::setWindow(int64_t before, int64_t after, Var starts) {
    constexpr int64_t kWidest = 1 << 30;
    op_.before = std::min(before, kWidest);
    op_.after = std::min(after, kWidest);
    const Shape usual{qkv_[1].shape()[2] - qkv_[0].shape()[2]};
    op_.hasStarts = (before >= 0 || after >= 0) && starts.builder()[starts.id()].elements != usual;
    starts_ = op_.hasStarts ? std::optional(toList(starts)) : std::nullopt;
}

Vars AttentionBuilder::inputs() const {
    Vars all = qkv_;
    for (const std::optional<Var>& input : {mask_, bias_, starts_}) {
        if (input) all.push_back(*input);
    }
    return all;
}

Var AttentionBuilder::result() const { return addFast(op_, inputs()); }

Var AttentionBuilder::scores() const { return attentionScores(op_, inputs()); }

Var AttentionBuilder::weights() const {
    const Var all = softmax(scores(), 3);
    return op_.zeroesNaN ? select(equal(all, all), all, 0) : all;
}

Var rotate(Var x, Var cosines, Var sines, bool interleaved) {
    const Var c = unsqueeze(cosines, {1});
    const Var s = unsqueeze(sines, {1});
    if (const Dim pairs = c.shape().back(); pairs.isNumber() && pairs != 0)
        return addFast(Rope{pairs.number(), interleaved}, {x, c, s});
    // Rope needs a fixed number of pairs.
    const Var width = cosines.size(-1) * 2;
    const int64_t side = interleaved ? -1 : -2;
    const Var pairs = splitAxis(slice(x, -1, x.integer(0), width), -1, interleaved ? Sizes{-1, 2} : Sizes{2, -1});
    const Var a = pick(pairs, side, 0);
    const Var b = pick(pairs, side, 1);
    const Var turned = mergeAxes(stack({c * a - s * b, s * a + c * b}, side), 3, 5);
    return concat({turned, slice(x, -1, width, x.size(-1))}, -1);
}

}  // namespace minnow::impl::converter
