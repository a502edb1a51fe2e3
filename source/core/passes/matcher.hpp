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
/// shared(). ShapeOf does not count as a reader.
class Pattern {
public:
    struct Parts {
        std::function<bool(const Value&)> accepts{};
        std::function<bool(const Op&)> computedBy{};  ///< If it is set, the producer's first inputs match `inputs`.
        std::vector<Pattern> inputs{};
        std::vector<Pattern> alternatives{};
        bool isShared = false;
        std::function<bool(const Match&)> holds{};
    };

    explicit Pattern(Parts parts) : parts_(std::make_shared<const Parts>(std::move(parts))) {}

    const Parts* operator->() const { return parts_.get(); }
    auto operator<=>(const Pattern&) const = default;

    /// Returns a new pattern, whose node may have readers outside the match.
    Pattern shared() const;
    /// Returns a new pattern with a condition on the whole match. If that fails, the search for a match goes on.
    Pattern where(std::function<bool(const Match&)> holds) const;

private:
    std::shared_ptr<const Parts> parts_;
};

inline Pattern any() { return Pattern({}); }
inline Pattern constant() {
    return Pattern({.accepts = [](const Value& value) { return value.constant != nullptr; }});
}
/// Matches a constant of one element.
inline Pattern number() {
    return Pattern({.accepts = [](const Value& value) { return value.constant && value.constant->count() == 1; }});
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
inline Pattern operator-(const Pattern& a, const Pattern& b) { return call(Function::Sub, {a, b}); }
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
    /// Returns the element of a constant that has only one.
    std::optional<double> numberIn(ValueId value) const;
    double number(const Pattern& pattern, double otherwise) const {
        return has(pattern) ? value(pattern).constant->real(0) : otherwise;
    }
    int64_t readers(ValueId value) const { return uses_.at(value); }
    bool isUsedOnce(const Pattern& pattern) const { return readers((*this)[pattern]) == 1; }
    const Graph& graph() const { return graph_; }
    NodeId root() const { return root_; }

    /// Makes the root compute its result in another way. It takes over the names of the nodes that this leaves dead.
    Node& replace(Op op, std::vector<ValueId> inputs);
    /// Makes the root compute what `build` returns, whose nodes go before it. That has the root's type and sizes.
    /// References to the graph's nodes and values do not outlive this call.
    void replace(const std::function<composite::Var(GraphBuilder&)>& build,
                 GraphBuilder::Weights weights = GraphBuilder::Weights::Dequantize);
    /// Works like replace(), but leaves the root alone if `build` throws an Error, or returns sizes that are not known
    /// to be the root's.
    void tryReplace(const std::function<composite::Var(GraphBuilder&)>& build);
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
    /// Makes the root compute `result`, after the nodes from `firstNew` on were appended for it.
    void adopt(ValueId result, NodeId firstNew);
    bool solve(Goals goals);
    bool isSelfContained() const;

    Graph& graph_;
    std::vector<NodeId> places_;  ///< Each node belongs just before the node of this number, or is that node.
    std::vector<NodeId> producers_;
    std::vector<int64_t> uses_;  ///< Counts the graph's outputs, and the inputs of live nodes other than ShapeOf.
    std::map<ValueId, ValueId> forwarded_;
    std::map<Pattern, ValueId> bound_;
    NodeId root_ = 0;
    bool changed_ = false;
};

}  // namespace minnow::impl::pattern
