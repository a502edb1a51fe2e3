// Finds attention in parts. It first looks for a path from a MatMul back through a Softmax to another MatMul, which
// fails at once for most nodes. It then labels the axes along that path, which tells the queries, keys and heads.

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/passes/attention_parts.hpp"
#include "core/passes/raising.hpp"

namespace minnow::impl {
namespace {

class AttentionFinder {
public:
    explicit AttentionFinder(const pattern::Match& match) : m_(match), graph_(match.graph()), parts_{AxisLabels(m_)} {}

    std::optional<AttentionParts> find(const Uses& uses) {
        const Node& last = graph_.nodes[m_.root()];
        if (!isGemmOfActivations(last) || !isRaisable(graph_.resultOf(last))) return std::nullopt;
        const size_t side = findPath(last.inputs[0], false) ? 0 : 1;
        if (side == 1 && !findPath(last.inputs[1], false)) return std::nullopt;

        std::vector<Labels> axes;
        for (const Dim& size : graph_.resultOf(last).shape) axes.push_back(labels_.add(size));
        parts_.all = flattened(axes);
        parts_.valueDepth = axes[axes.size() - 1 - side];
        const auto operands = operandsOf(last, axes, parts_.keys);
        if (!operands || parts_.keys.empty()) return std::nullopt;
        parts_.v = (*operands)[1 - side];
        Labeled x = (*operands)[side];
        for (const auto& [node, input] : path_) {
            if (!(isA<MatMul>(node->op) ? readFirstGemm(*node, x) : readStep(*node, input, x))) return std::nullopt;
        }
        std::ranges::reverse(parts_.terms);
        if (weightMask_ && !isSoleMask(*weightMask_)) return std::nullopt;
        parts_.masksWeights = weightMask_.has_value();
        parts_.q = sourceOf(parts_.q, true);
        parts_.k = sourceOf(parts_.k, true);
        parts_.v = sourceOf(parts_.v, false);
        followResult({last.outputs[0], parts_.all}, uses);
        if (!std::isnormal(static_cast<float>(parts_.op.scale))) return std::nullopt;
        return std::move(parts_);
    }

private:
    /// Weights have a packed GEMM of their own, so only the queries may be constant.
    bool isGemmOfActivations(const Node& node) const {
        return isA<MatMul>(node.op) && !graph_.values[node.inputs[1]].constant &&
               product(graph_.values[node.inputs[0]].shape) != 0 && product(graph_.resultOf(node).shape) != 0;
    }

    /// Returns whether the node is a Select that turns NaN in this input into 0.
    bool zeroesNaN(const Node& select, size_t input) const {
        const Node* test = m_.readers(select.inputs[0]) == 1 ? m_.producer(select.inputs[0]) : nullptr;
        const bool isNegated = test && computes(*test, Function::Not) && m_.readers(test->inputs[0]) == 1;
        if (isNegated) test = m_.producer(test->inputs[0]);
        return test && computes(*test, Function::Equal) && input == (isNegated ? 2 : 1) &&
               std::ranges::count(test->inputs, select.inputs[input]) == 2;
    }

    /// Returns the inputs through which the scores, or else the weights, may reach the node.
    static std::vector<size_t> waysInto(const Node& node, bool isScores) {
        using enum Function;
        if (isA<Reshape, Transpose>(node.op) || computes(node, Identity)) return {0};
        if (computes(node, Select)) return {1, 2};
        if (const auto* softmax = std::get_if<Softmax>(&node.op); softmax && !isScores && !softmax->isLog) return {0};
        if (isScores && (computes(node, Add) || computes(node, Mul) || computes(node, Max))) return {0, 1};
        if (isScores && (computes(node, Sub) || computes(node, Div) || computes(node, Tanh))) return {0};
        return {};
    }

    /// Extends the path from `value` back to the first MatMul. Nothing off the path may read a value on it.
    bool findPath(ValueId value, bool isScores, int64_t readers = 1) {
        const Node* node = m_.producer(value);
        if (!node || m_.readers(value) != readers || std::ssize(path_) == kMaxLabeledSteps) return false;
        path_.emplace_back(node, 0);
        if (isScores && isGemmOfActivations(*node)) return true;
        for (const size_t input : waysInto(*node, isScores)) {
            path_.back().second = input;
            const bool isGuard = !isScores && computes(*node, Function::Select) && zeroesNaN(*node, input);
            if (findPath(node->inputs[input], isScores || isA<Softmax>(node->op), isGuard ? 3 : 1)) return true;
        }
        path_.pop_back();
        return false;
    }

    /// Labels both operands of a MatMul whose result has these axes, and sets `inner` to the label that it sums over.
    std::optional<std::array<Labeled, 2>> operandsOf(const Node& gemm, const std::vector<Labels>& axes, Labels& inner) {
        inner = labels_.add(graph_.values[gemm.inputs[0]].shape.back(), true);
        std::array<Labeled, 2> operands;
        for (const size_t side : {0, 1}) {
            std::vector<Labels> own = axes;
            own[own.size() - 1 - side] = inner;
            const std::optional<Labeled> x = labels_.operand(own, gemm.inputs[side]);
            if (!x) return std::nullopt;
            operands[side] = *x;
        }
        return operands;
    }

    bool areKeys(const Labels& labels) const { return labels_.refined(labels) == labels_.refined(parts_.keys); }

    /// Records what a node of the path does to its input, and moves x to that input.
    bool readStep(const Node& node, size_t input, Labeled& x) {
        std::optional<Labeled> next = labels_.before(x);
        if (const auto axes = next || isA<Reshape, Transpose>(node.op) ? std::nullopt : labels_.axesOf(x)) {
            const auto* softmax = std::get_if<Softmax>(&node.op);
            if (softmax) softmaxAxes_ = *axes;
            if (softmax ? areKeys((*axes)[softmax->axis]) : readElementwise(node, input, *axes))
                next = labels_.operand(*axes, node.inputs[input]);
        }
        if (next) x = *next;
        return next.has_value();
    }

    // The walk goes backwards, so op.scale is the factor by which the later nodes multiply this node's result.
    bool readElementwise(const Node& node, size_t input, const std::vector<Labels>& axes) {
        using enum ScoreTerm::Kind;
        Attention& op = parts_.op;
        const Function function = std::get<Elementwise>(node.op).function;
        const bool selects = function == Function::Select;
        if (function == Function::Tanh) {
            const bool isCap = op.softCap == 0 && parts_.factors.empty() && op.scale > 0;
            op.softCap = op.scale;
            return isCap;
        }
        const std::optional<double> number = m_.numberIn(node.inputs[selects ? 3 - input : 1 - input]);
        const std::optional<Labeled> other = labels_.operand(axes, node.inputs[selects ? 0 : 1 - input]);
        if (!other || (selects && !number)) return false;
        if (softmaxAxes_.empty()) {
            if (zeroesNaN(node, input)) return op.zeroesNaN = number == 0;
            return number == 0 && !std::exchange(weightMask_, ScoreTerm{Mask, *other, 0, input == 2});
        }
        if (function == Function::Mul || function == Function::Div) {
            readFactor(function, *other);
            const Labels keys = labels_.refined(parts_.keys);
            return std::ranges::none_of(keys, [&](const Label& key) { return labels_.has(*other, key); });
        }
        if (op.softCap != 0 || !parts_.factors.empty()) return false;
        const double level = number.value_or(0) * op.scale;
        if (selects) {
            parts_.terms.push_back({Mask, *other, level, input == 2});
        } else if (function == Function::Max) {
            parts_.terms.push_back({Floor, *other, level});
            return op.scale == 1 && level < kAbsorbingScore;
        } else {
            parts_.terms.push_back({Bias, *other, function == Function::Sub ? -op.scale : op.scale});
        }
        return true;
    }

    void readFactor(Function function, const Labeled& factor) {
        if (const std::optional<double> number = m_.numberIn(factor.value)) {
            parts_.op.scale *= function == Function::Div ? 1 / *number : *number;
        } else {
            parts_.factors.emplace_back(function, factor);
        }
    }

    // The rows may hold the heads of a group as well as the queries. The Softmax's own axes tell them apart.
    bool readFirstGemm(const Node& gemm, const Labeled& scores) {
        const auto axes = labels_.axesOf(scores);
        const auto operands = axes ? operandsOf(gemm, *axes, parts_.depth) : std::nullopt;
        if (!operands) return false;
        const size_t side = areKeys(axes->back()) ? 0 : 1;
        if (side == 1 && !areKeys(axes->end()[-2])) return false;
        parts_.q = (*operands)[side];
        parts_.k = (*operands)[1 - side];
        const Labels rows = labels_.refined((*axes)[axes->size() - 2 + side]);
        for (const Labels& axis : softmaxAxes_) {
            const Labeled along{0, axis};
            if (rows.empty() || !labels_.has(along, rows.back())) continue;
            std::ranges::copy_if(rows, std::back_inserter(parts_.queries), [&](const Label& row) {
                return labels_.has(along, row) && !labels_.has(parts_.v, row);
            });
        }
        return !graph_.values[parts_.k.value].constant && !graph_.values[parts_.v.value].constant;
    }

    bool isSoleMask(const ScoreTerm& mask) const {
        if (parts_.terms.size() != 1) return false;
        const ScoreTerm& term = parts_.terms[0];
        return term.kind == mask.kind && term.number <= kHiddenScore && term.x.value == mask.x.value &&
               term.isInverted == mask.isInverted && labels_.refined(term.x.labels) == labels_.refined(mask.x.labels);
    }

    /// Follows x back through views, and through scalar factors if it `takesFactors`.
    Labeled sourceOf(Labeled x, bool takesFactors) {
        const auto isScalar = [&](ValueId id) { return product(graph_.values[id].shape) == 1; };
        for (int step = 0; step < kMaxLabeledSteps; ++step) {
            const Node* node = m_.producer(x.value);
            if (takesFactors && node && (computes(*node, Function::Mul) || computes(*node, Function::Div))) {
                const size_t side = computes(*node, Function::Mul) && isScalar(node->inputs[0]) ? 0 : 1;
                if (!isScalar(node->inputs[side])) break;
                readFactor(std::get<Elementwise>(node->op).function, {node->inputs[side], {}});
                x.value = node->inputs[1 - side];
            } else if (const std::optional<Labeled> input = labels_.before(x)) {
                x = *input;
            } else {
                break;
            }
        }
        return x;
    }

    void followResult(Labeled x, const Uses& uses) {
        const auto isNumber = [&](ValueId id) { return graph_.values[id].constant && graph_.values[id].shape.empty(); };
        for (int step = 0; step < kMaxLabeledSteps && m_.readers(x.value) == 1 && !uses.isOutput(x.value); ++step) {
            const auto reader = std::ranges::find_if(uses.consumers(x.value),
                                                     [&](NodeId id) { return !isA<ShapeOf>(graph_.nodes[id].op); });
            const Node& node = graph_.nodes[*reader];
            if ((computes(node, Function::Quantize) || computes(node, Function::Dequantize)) &&
                isNumber(node.inputs[1]) && isNumber(node.inputs[2])) {
                parts_.quantization.push_back(node);
                x.value = node.outputs[0];
            } else if (const std::optional<Labeled> next = labels_.after(x, node)) {
                x = *next;
            } else {
                break;
            }
        }
        parts_.result = x;
    }

    const pattern::Match& m_;
    const Graph& graph_;
    AttentionParts parts_;
    AxisLabels& labels_ = parts_.labels;
    /// Each node has the input by which the path goes on.
    std::vector<std::pair<const Node*, size_t>> path_;
    std::vector<Labels> softmaxAxes_;  ///< This is empty until the walk has reached the Softmax.
    std::optional<ScoreTerm> weightMask_;
};

}  // namespace

std::optional<AttentionParts> findAttention(const pattern::Match& match, const Uses& uses) {
    return AttentionFinder(match).find(uses);
}

}  // namespace minnow::impl
