// Builds the Attention op from the parts that findAttention() has found. It takes q, k and v from before their views,
// and stands in for the views of the result too, so that neither side needs a copy.

#include <algorithm>
#include <cmath>

#include "core/graph/algebra.hpp"
#include "core/passes/attention_parts.hpp"
#include "core/passes/raising.hpp"

namespace minnow::impl {
namespace {

using composite::Var;

/// The op's first two axes.
struct BatchAndHeads {
    Labels batch;
    Labels heads;
};

/// Counts the neighbours among `axis` that one axis of a view of x may not be able to hold.
int countBreaks(AxisLabels& labels, const Labeled& x, const Labels& axis) {
    const std::vector<Labels> own = labels.axesOf(x).value_or(std::vector(1, labels.refined(x.labels)));
    int breaks = 0;
    for (size_t i = 1; i < axis.size(); ++i) {
        const auto holds = [&](const Labels& some) {
            return !std::ranges::search(some, std::span(&axis[i - 1], 2)).empty();
        };
        if ((labels.has(x, axis[i - 1]) || labels.has(x, axis[i])) && std::ranges::none_of(own, holds)) ++breaks;
    }
    return breaks;
}

/// Divides the leading labels between the batch and the heads, so that the least is copied. The last heads may share
/// their keys and values.
BatchAndHeads divideLeadingLabels(AttentionParts& parts) {
    AxisLabels& labels = parts.labels;
    const Labeled matrix{0, flattened({parts.queries, parts.valueDepth})};
    Labels leading = labels.refined(parts.all);
    std::erase_if(leading, [&](const Label& label) { return labels.has(matrix, label); });
    const auto hasKeys = [&](const Label& label) { return labels.has(parts.k, label) || labels.has(parts.v, label); };
    const auto costOf = [&](const BatchAndHeads& choice) {
        Labels keyHeads = choice.heads;
        while (!keyHeads.empty() && !hasKeys(keyHeads.back())) keyHeads.pop_back();
        const auto breaksOf = [&](const Labeled& x, const Labels& heads) {
            return countBreaks(labels, x, choice.batch) + countBreaks(labels, x, heads);
        };
        int cost =
            2 * breaksOf(parts.q, choice.heads) + 4 * (breaksOf(parts.k, keyHeads) + breaksOf(parts.v, keyHeads));
        for (const ScoreTerm& term : parts.terms) cost += 2 * breaksOf(term.x, choice.heads);
        const Labels order = flattened({choice.batch, parts.queries, choice.heads, parts.valueDepth});
        return cost + (labels.refined(order) == labels.refined(parts.result.labels) ? 0 : 1);
    };
    Labels grouped = leading;
    std::ranges::stable_partition(grouped, hasKeys);
    std::vector<BatchAndHeads> choices;
    for (const Labels& order : {leading, grouped}) {
        for (auto cut = order.begin(); cut != order.end(); ++cut)
            choices.push_back({{order.begin(), cut}, {cut, order.end()}});
    }
    choices.push_back({leading, {}});
    return std::ranges::min(choices, {}, costOf);
}

/// The op's mask and bias, as the terms build them up.
struct MaskAndBias {
    std::optional<Var> mask;
    std::optional<Var> bias;

    void apply(const ScoreTerm& term, Var x, Attention& op) {
        using enum ScoreTerm::Kind;
        if (term.kind == Bias) {
            bias = plus(times(x, term.number), bias);
        } else if (term.kind == Floor) {
            if (mask) unsupported("a mask has a floor");
            if (bias) bias = maximum(*bias, term.number);
        } else {
            if (mask && op.fill != term.number) unsupported("two masks have different fills");
            if (term.isInverted) x = !x;
            if (bias && term.kind == Mask && term.number != -INFINITY) bias = select(x, *bias, 0);
            mask = mask ? *mask && x : x;
            op.fill = term.number;
        }
    }
};

/// Returns the op's result, which is [batch, queries, heads, value depth].
Var addAttention(GraphBuilder& builder, SizeLists& sizes, const AttentionParts& parts, const BatchAndHeads& leading) {
    const auto arranged = [&](const Labeled& x, const Labels& rows, const Labels& columns, bool broadcasts = false) {
        return parts.labels.arrange(sizes, {builder, x.value}, x.labels, {leading.batch, leading.heads, rows, columns},
                                    broadcasts);
    };
    composite::Vars inputs{arranged(parts.q, parts.queries, parts.depth), arranged(parts.k, parts.keys, parts.depth),
                           arranged(parts.v, parts.keys, parts.valueDepth)};
    for (const auto& [function, factor] : parts.factors)
        inputs[0] = composite::call(function, {inputs[0], arranged(factor, parts.queries, {}, true)});
    Attention op = parts.op;
    MaskAndBias all;
    for (const ScoreTerm& term : parts.terms) all.apply(term, arranged(term.x, parts.queries, parts.keys, true), op);
    op.hasMask = all.mask.has_value();
    op.hasBias = all.bias.has_value();
    if (all.mask) inputs.push_back(*all.mask);
    if (all.bias) inputs.push_back(*all.bias);
    if (op.hasStarts) inputs.push_back(inputs[0].integers({0}));
    Var y = add(op, inputs);
    if (parts.masksWeights && all.mask) y = select(0 < moveAxis(largest(cast(*all.mask, y.type()), {3}), 1, 2), y, 0);
    for (const Node& node : parts.quantization)
        y = add(node.op, composite::varsOf(builder, {y.id(), node.inputs[1], node.inputs[2]}));
    return y;
}

void replaceWithAttention(pattern::Match& m, SizeLists& sizes, AttentionParts& parts) {
    AxisLabels& labels = parts.labels;
    const BatchAndHeads leading = divideLeadingLabels(parts);
    const Shape shape = m.graph().values[parts.result.value].shape;
    const std::vector<Labels> axes = labels.axesOf(parts.result).value_or(std::vector(1, parts.result.labels));
    std::vector sources{parts.q.value, parts.k.value, parts.v.value};
    for (const ScoreTerm& term : parts.terms) sources.push_back(term.x.value);
    sizes.moveTo(m, std::move(sources));
    m.tryReplace([&](GraphBuilder& builder) {
        const Var y = addAttention(builder, sizes, parts, leading);
        Labels own = labels.refined(flattened({leading.batch, parts.queries, leading.heads, parts.valueDepth}));
        for (Label& label : own) label.size = labels.ownSizeOf({label});
        if (product(y.shape()) != sizeOf(own)) unsupported("the result's sizes are not known to fit");
        const bool isInOrder = own == labels.refined(parts.result.labels);
        return sizes.reshape(isInOrder ? y : labels.arrange(sizes, y, own, axes), shape);
    });
}

}  // namespace

// An attention is found at its second MatMul, and replaced once the rewrite has reached the last of its views.
void raiseAttention(Graph& graph) {
    const Uses uses(graph);
    SizeLists sizes;
    Bands bands;
    std::map<ValueId, AttentionParts> found;
    const pattern::Pattern root = pattern::any();
    rewrite(graph, root, [&](pattern::Match& m) {
        if (std::optional<AttentionParts> parts = findAttention(m, uses)) {
            simplifyMasks(m, bands, *parts);
            found.emplace(parts->result.value, std::move(*parts));
        }
        if (auto entry = found.extract(m[root])) replaceWithAttention(m, sizes, entry.mapped());
    });
}

}  // namespace minnow::impl
