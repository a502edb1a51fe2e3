// Simplifies the masks of an attention. A window lets the kernel skip keys, and needs no memory. The care is for rows
// whose keys are all hidden: a fill of -infinity gives them NaN, but a finite one lets them see every key.

#include <algorithm>
#include <array>
#include <cmath>

#include "core/passes/attention_parts.hpp"

namespace minnow::impl {
namespace {

class MaskSimplifier {
public:
    MaskSimplifier(const pattern::Match& match, Bands& bands, AttentionParts& parts)
        : m_(match), bands_(bands), parts_(parts) {}

    void run() {
        using enum ScoreTerm::Kind;
        std::vector<ScoreTerm>& terms = parts_.terms;
        for (size_t i = 0; i < terms.size(); ++i) {
            if (terms[i].kind != Floor && takeAsWindow(terms[i]))
                terms.erase(terms.begin() + static_cast<ptrdiff_t>(i--));
        }
        parts_.masksWeights = parts_.masksWeights && !terms.empty();
        for (ScoreTerm& term : terms) {
            followBack(term);
            if (std::ranges::count(terms, Bias, &ScoreTerm::kind) == std::ssize(terms)) turnIntoMask(term);
            if (term.kind == Mask || term.kind == AddedMask) splitOffWindow(term);
        }
    }

private:
    /// Labels an input of the Elementwise node that computes x.
    std::optional<Labeled> inputOf(const Labeled& x, size_t input) {
        const auto axes = labels_.axesOf(x);
        return axes ? labels_.operand(*axes, m_.producer(x.value)->inputs[input]) : std::nullopt;
    }

    bool isComputedBy(const Labeled& x, Function function) const {
        return m_.producer(x.value) && computes(*m_.producer(x.value), function);
    }

    /// Moves the term's operand back through views, negations and factors of 1.
    void followBack(ScoreTerm& term) {
        for (int step = 0; step < kMaxLabeledSteps; ++step) {
            const Node* node = m_.producer(term.x.value);
            if (const std::optional<Labeled> input = labels_.before(term.x)) {
                term.x = *input;
            } else if (isComputedBy(term.x, Function::Not) &&
                       m_.graph().values[node->inputs[0]].type == DataType::Bool) {
                term.x.value = node->inputs[0];
                term.isInverted = !term.isInverted;
            } else if (isComputedBy(term.x, Function::Mul) && m_.numberIn(node->inputs[1]) == 1) {
                term.x.value = node->inputs[0];
            } else {
                break;
            }
        }
    }

    void turnIntoMask(ScoreTerm& bias) {
        if (!isComputedBy(bias.x, Function::Select)) return;
        const std::vector<ValueId>& inputs = m_.producer(bias.x.value)->inputs;
        const bool isInverted = m_.numberIn(inputs[2]) == 0;
        const auto fill = static_cast<float>(m_.numberIn(inputs[isInverted ? 1 : 2]).value_or(0) * bias.number);
        const std::optional<Labeled> condition = inputOf(bias.x, 0);
        if (!condition || !(fill < kAbsorbingScore) || m_.numberIn(inputs[isInverted ? 2 : 1]) != 0) return;
        bias = {ScoreTerm::Kind::AddedMask, *condition, fill, isInverted};
        followBack(bias);
    }

    /// Takes the causal part out of a mask such as causal && padding.
    void splitOffWindow(ScoreTerm& mask) {
        if (mask.isInverted || mask.number != -INFINITY || parts_.masksWeights || !isComputedBy(mask.x, Function::Min))
            return;
        const std::array halves{inputOf(mask.x, 0), inputOf(mask.x, 1)};
        for (const size_t side : {0, 1}) {
            const std::optional<Labeled>& window = halves[side];
            const std::optional<Labeled>& rest = halves[1 - side];
            if (!window || !rest || !takeAsWindow({mask.kind, *window, mask.number})) continue;
            mask.x = *rest;
            return followBack(mask);
        }
    }

    /// Returns whether the affine function is a key's index minus a query's, plus its offset.
    bool isDistance(const Labeled& x, const Layout& affine) {
        const auto axes = labels_.axesOf(x);
        if (!axes) return false;
        int found = 0;
        for (size_t axis = 0; axis < affine.rank(); ++axis) {
            const Dim& stride = affine.strides[axis];
            if (affine.shape[axis] == 1 || stride == 0) continue;
            const Labels wanted = labels_.refined(stride == 1 ? parts_.keys : parts_.queries);
            if (stride * stride != 1 || labels_.refined((*axes)[axis]) != wanted ||
                !spans(affine.shape[axis], labels_.ownSizeOf(wanted)))
                return false;
            ++found;
        }
        return found == (parts_.queries.empty() ? 1 : 2);
    }

    /// Returns whether the term hides nothing, or has become the op's window.
    bool takeAsWindow(const ScoreTerm& term) {
        const std::optional<Band>& band = bands_.of(m_, term.x.value);
        if (!band || band->levels.empty()) return false;
        // These are what the term does to the scores at each level, where 0 leaves them alone.
        std::vector<double> effects;
        for (const double level : band->levels) {
            const bool hides = (level == 0) != term.isInverted;
            effects.push_back(term.kind == ScoreTerm::Kind::Bias ? level * term.number : (hides ? term.number : 0));
            if (term.kind != ScoreTerm::Kind::Bias && hides && term.number == 0) return false;
        }
        if (effects == std::vector{0.0}) return true;
        const int64_t seen = std::ranges::find(effects, 0) - effects.begin();
        if (seen == std::ssize(effects) || seen > 1 || std::ssize(effects) > seen + 2) return false;
        effects.erase(effects.begin() + seen);
        if (!std::ranges::all_of(effects, [](double effect) { return effect <= kHiddenScore; }) ||
            parts_.op.before >= 0 || parts_.op.after >= 0 || !isDistance(term.x, band->affine))
            return false;

        const auto mayReveal = [](const ScoreTerm& other) {
            return other.kind != ScoreTerm::Kind::Bias && other.number != -INFINITY;
        };
        const bool isFinal = std::ranges::max(effects) == -INFINITY && !parts_.masksWeights &&
                             std::ranges::none_of(parts_.terms, mayReveal);
        if (!isFinal && parts_.terms.size() > 1) return false;
        const Dim past = labels_.ownSizeOf(parts_.keys) - labels_.ownSizeOf(parts_.queries);
        return setWindow(*band, seen, past, past, isFinal) || setWindow(*band, seen, past, 0, isFinal);
    }

    /// Sets the window to the band's level `seen`, if that fits queries whose positions begin at `start`.
    bool setWindow(const Band& band, int64_t seen, const Dim& past, const Dim& start, bool allowsEmptyRows) {
        const Dim own = band.affine.offset + start;  // The affine function has this value at a query's own position.
        const bool hasAfter = seen < std::ssize(band.cuts);
        const Dim before = seen > 0 ? own - band.cuts[0] : 0;
        const Dim after = hasAfter ? band.cuts[seen] - own - 1 : 0;
        const auto isReach = [](const Dim& x) { return x.isNumber() && x.number() >= 0 && x.number() < 1 << 30; };
        const bool seesAKey = past.isNonNegative() || (start == 0 && seen == 0);
        if (!isReach(before) || !isReach(after) || !(allowsEmptyRows || seesAKey)) return false;
        parts_.op.before = seen > 0 ? before.number() : -1;
        parts_.op.after = hasAfter ? after.number() : -1;
        parts_.op.hasStarts = start != past;
        return true;
    }

    const pattern::Match& m_;
    Bands& bands_;
    AttentionParts& parts_;
    AxisLabels& labels_ = parts_.labels;
};

}  // namespace

void simplifyMasks(const pattern::Match& match, Bands& bands, AttentionParts& parts) {
    MaskSimplifier(match, bands, parts).run();
}

}  // namespace minnow::impl
