#include <algorithm>

#include "core/graph/shapes.hpp"
#include "core/passes/matcher.hpp"
#include "core/passes/raising.hpp"

namespace minnow::impl {
namespace {

using pattern::Match, pattern::Pattern;

Pattern maybeReshaped(const Pattern& x) { return pattern::either({x, pattern::op<Reshape>({x})}); }

/// Returns whether the Slice takes `count` elements of each row of `shape`, which is that of its input or of a Reshape
/// of it. They begin at `start`, and lie `step` apart.
bool takesColumns(const Graph& graph, const Node& slice, const Shape& shape, int64_t start, const Dim& count,
                  int64_t step = 1) {
    const Layout input = Layout::dense(graph.values[slice.inputs[0]].shape);
    const Layout actual = viewLayout(slice.op, graph.operandsOf(slice), graph.resultOf(slice).shape, input).merged();
    const Layout wanted = Layout::dense(shape).sliced(std::ssize(shape) - 1, start, count, step).merged();
    return actual.shape == wanted.shape && actual.strides == wanted.strides && actual.offset == wanted.offset;
}

/// Matches the first and the second elements of the pairs of `x`, and the Concat that joins two such halves again.
struct RopePairs {
    /// Returns the pattern of the Concat, which may stack the halves on an axis of their own.
    Pattern join(const Pattern& left, const Pattern& right) {
        concat = pattern::op<Concat>({maybeReshaped(left), maybeReshaped(right)});
        return maybeReshaped(concat);
    }

    /// Returns the op for a match whose halves are taken and joined alike, into the first columns of `joined`.
    std::optional<Rope> ropeOf(const Match& m, const Shape& joined) const {
        const Shape& shape = m.value(x).shape;
        const Shape& half = m.value(first).shape;
        const Node& node = m.node(concat);
        if (shape.empty() || half.size() != shape.size() || joined.size() != shape.size() || node.inputs.size() != 2 ||
            !std::equal(half.begin(), half.end() - 1, shape.begin()) || m.value(second).shape != half ||
            !half.back().isNumber() || half.back() == 0 || joined.back() != half.back() * 2)
            return std::nullopt;
        const Shape& part = m.graph().values[node.inputs[0]].shape;
        const Dim run = product(std::span(part).subspan(std::get<Concat>(node.op).axis));
        const Rope rope{half.back().number(), run != half.back()};
        const int64_t step = rope.interleaved ? 2 : 1;
        if ((rope.interleaved && run != 1) || product(part) * 2 != product(joined) ||
            !takesColumns(m.graph(), m.node(firstSlice), shape, 0, rope.pairs, step) ||
            !takesColumns(m.graph(), m.node(secondSlice), shape, rope.interleaved ? 1 : rope.pairs, rope.pairs, step))
            return std::nullopt;
        return rope;
    }

    Pattern x = pattern::any();
    Pattern source = maybeReshaped(x);
    Pattern firstSlice = pattern::op<Slice>({source});
    Pattern secondSlice = pattern::op<Slice>({source});
    Pattern first = maybeReshaped(firstSlice);
    Pattern second = maybeReshaped(secondSlice);
    Pattern concat = pattern::any();
};

/// Raises what `spell` writes with tables that have `entries` entries for each pair.
template <class Spell>
void raiseRopeSpelling(Graph& graph, int64_t entries, Spell spell) {
    using namespace composite;
    RopePairs pairs;
    const Pattern cosines = pattern::any();
    const Pattern sines = pattern::any();
    const Pattern root = spell(pairs, cosines, sines);
    Rope rope;
    const auto isRope = [&](const Match& m) {
        const Shape& table = m.value(cosines).shape;
        rope = pairs.ropeOf(m, m.value(root).shape).value_or(Rope{});
        return rope.pairs > 0 && isRaisable(m.value(root)) && !table.empty() && table.back() == entries * rope.pairs &&
               table == m.value(sines).shape && table.size() <= m.value(root).shape.size();
    };
    rewrite(graph, root.where(isRope), [&](Match& m) {
        const Shape shape = m.value(root).shape;
        m.tryReplace([&](GraphBuilder& builder) {
            Vars inputs = varsOf(builder, {m[pairs.x], m[cosines], m[sines]});
            Var& x = inputs[0];
            if (x.shape().back() != shape.back()) x = slice(x, -1, 0, 2 * rope.pairs);
            if (x.shape() != shape) x = expand(x, {inputs[1].sizes(0, inputs[1].rank() - 1), x.integers({1})});
            return add(rope, inputs);
        });
    });
}

/// Rewrites Concat(Rope(x[..., :n]), x[..., n:]) as Rope(x).
void raisePartialRope(Graph& graph) {
    using namespace pattern;
    const Pattern x = any();
    const Pattern turned = op<Slice>({x});
    const Pattern kept = op<Slice>({x});
    const Pattern rope = op<Rope>({turned});
    const Pattern root = op<Concat>({rope, kept});
    rewrite(graph, root, [&](Match& m) {
        const Shape& shape = m.value(x).shape;
        const Node node = m.node(rope);
        const int64_t width = 2 * std::get<Rope>(node.op).pairs;
        if (m.value(root).shape == shape && m.node(root).inputs.size() == 2 &&
            std::get<Concat>(m.node(root).op).axis + 1 == std::ssize(shape) &&
            takesColumns(graph, m.node(turned), shape, 0, width) &&
            takesColumns(graph, m.node(kept), shape, width, shape.back() - width))
            m.replace(node.op, {m[x], node.inputs[1], node.inputs[2]});
    });
}

}  // namespace

void raiseRope(Graph& graph) {
    // This is `rotate_half` and GPT-J's `rotate_every_two`.
    raiseRopeSpelling(graph, 2, [](RopePairs& pairs, const Pattern& cosines, const Pattern& sines) {
        const Pattern negated =
            pattern::either({pattern::call(Function::Neg, {pairs.second}), pairs.second * pattern::near(-1)});
        return pairs.x * cosines + sines * pairs.join(negated, pairs.first);
    });
    // This is the product of complex numbers.
    raiseRopeSpelling(graph, 1, [](RopePairs& pairs, const Pattern& cosines, const Pattern& sines) {
        return pairs.join(pairs.first * cosines - pairs.second * sines, pairs.second * cosines + pairs.first * sines);
    });
    raisePartialRope(graph);
}

}  // namespace minnow::impl
