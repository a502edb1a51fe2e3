// The declarative matcher on which the passes are written. A pass spells the subgraph that it looks for as an
// expression of patterns, and gives a function that rewrites each match:
//
//     const Pattern x = any();
//     const Pattern gated = x * call(Function::Sigmoid, {x});
//     rewrite(graph, gated, [&](Match& m) { m.replace(Elementwise{Function::Silu}, {m[x]}); });

#pragma once

#include <functional>

#include "core/graph/var.hpp"

namespace minnow::impl::pattern {

class Match;

/// Describes a value by the nodes that compute it. Copies are the same pattern, and match the same value wherever they
/// stand. Add and Mul match in either order. A node inside a match may have no reader outside it, unless its pattern is
/// shared().
class Pattern {
public:
    struct Parts {
        std::function<bool(const Value&)> accepts{};
        std::function<bool(const Op&)> computedBy{};  ///< If it is set, the producer's first inputs match `inputs`.
        std::vector<Pattern> inputs{};
        std::vector<Pattern> alternatives{};
        bool isShared = false;
    };

    explicit Pattern(Parts parts) : parts_(std::make_shared<const Parts>(std::move(parts))) {}

    const Parts* operator->() const { return parts_.get(); }
    auto operator<=>(const Pattern&) const = default;

    /// Returns a new pattern, whose node may have readers outside the match.
    Pattern shared() const;

private:
    std::shared_ptr<const Parts> parts_;
};

inline Pattern any() { return Pattern({}); }
inline Pattern constant() {
    return Pattern({.accepts = [](const Value& value) { return value.constant != nullptr; }});
}
/// Matches a scalar constant that is `number`, as exporters round it.
Pattern near(double number);
/// Matches as the first of the alternatives that does.
inline Pattern either(std::vector<Pattern> alternatives) { return Pattern({.alternatives = std::move(alternatives)}); }
/// Matches the result of an Elementwise node.
Pattern call(Function function, std::vector<Pattern> inputs);
/// Matches the result of a node whose op is a `Kind`.
template <class Kind>
Pattern op(const std::vector<Pattern>& inputs) {
    return Pattern({.computedBy = isA<Kind>, .inputs = inputs});
}
inline Pattern operator+(const Pattern& a, const Pattern& b) { return call(Function::Add, {a, b}); }
inline Pattern operator*(const Pattern& a, const Pattern& b) { return call(Function::Mul, {a, b}); }
inline Pattern operator/(const Pattern& a, const Pattern& b) { return call(Function::Div, {a, b}); }

/// Calls `apply` for each node whose result matches, in the graph's order, and then removes the dead nodes. `apply` may
/// leave a match as it is. A match sees what the rewrites before it made. Returns whether the graph changed.
bool rewrite(Graph& graph, const Pattern& pattern, const std::function<void(Match&)>& apply);

/// Binds patterns to values. The root is the node whose result the whole pattern matched.
class Match {
public:
    /// Returns false for a pattern in an alternative that was not taken.
    bool has(const Pattern& pattern) const { return bound_.contains(pattern); }
    ValueId operator[](const Pattern& pattern) const { return bound_.at(pattern); }
    const Value& value(const Pattern& pattern) const { return graph_.values[(*this)[pattern]]; }
    const Node& node(const Pattern& pattern) const { return *producer((*this)[pattern]); }
    /// Returns null for a constant or an input.
    const Node* producer(ValueId value) const;
    bool isUsedOnce(const Pattern& pattern) const { return uses_.at((*this)[pattern]) == 1; }

    /// Makes the root compute its result in another way. It takes over the names of the nodes that this leaves dead.
    Node& replace(Op op, std::vector<ValueId> inputs);
    /// Makes the root compute what `build` returns, whose nodes go before it. That has the root's type and sizes.
    /// References to the graph's nodes and values do not outlive this call.
    void replace(const std::function<composite::Var(GraphBuilder&)>& build,
                 GraphBuilder::Weights weights = GraphBuilder::Weights::Dequantize);
    /// Makes the root's readers read `value` instead.
    void forward(ValueId value);

private:
    friend bool rewrite(Graph&, const Pattern&, const std::function<void(Match&)>&);
    using Goals = std::vector<std::pair<Pattern, ValueId>>;

    explicit Match(Graph& graph);
    /// Indexes the nodes that were appended to the graph.
    void index();
    /// Moves each appended node before the root for which it was made.
    void sortNodes();
    bool solve(Goals goals);
    bool isSelfContained() const;

    Graph& graph_;
    std::vector<NodeId> places_;  ///< Each node belongs just before the node of this number, or is that node.
    std::vector<NodeId> producers_;
    std::vector<int64_t> uses_;  ///< Counts the inputs of live nodes, and the graph's outputs.
    std::map<ValueId, ValueId> forwarded_;
    std::map<Pattern, ValueId> bound_;
    NodeId root_ = 0;
    bool changed_ = false;
};

}  // namespace minnow::impl::pattern
