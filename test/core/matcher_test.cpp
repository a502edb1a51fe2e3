#include "core/passes/matcher.hpp"

#include "core/passes/passes.hpp"
#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

using pattern::Pattern;

int countMatches(Graph graph, const Pattern& pattern) {
    int count = 0;
    EXPECT_FALSE(pattern::rewrite(graph, pattern, [&](pattern::Match& /*match*/) { ++count; }));
    return count;
}

TEST(Matcher, AddAndMulCommuteAndDivDoesNot) {
    Net net;
    const Var x = net.input({4});
    const auto graph = net.finish({x + 2, 2 + x, x * 2, 2 * x, x / 2, 2 / x, x + 3});
    EXPECT_EQ(countMatches(*graph, pattern::any() + pattern::near(2)), 2);
    EXPECT_EQ(countMatches(*graph, pattern::any() * pattern::near(2)), 2);
    EXPECT_EQ(countMatches(*graph, pattern::any() / pattern::near(2)), 1);
}

TEST(Matcher, APatternThatStandsTwiceIsOneValueWhicheverOrderIsTriedFirst) {
    Net net;
    const Var a = net.input({4});
    const Var b = net.input({4});
    const auto graph = net.finish({(a + b) * a, (a + b) * b, b * (b + a), (a + a) * b});
    const Pattern x = pattern::any();
    EXPECT_EQ(countMatches(*graph, (x + pattern::any()) * x), 3);
}

TEST(Matcher, ANodeWithAnotherReaderMatchesOnlyASharedPattern) {
    Net net;
    const Var grown = exp(net.input({4}));
    const auto graph = net.finish({grown + 1, grown});
    const Pattern inner = pattern::call(Function::Exp, {pattern::any()});
    EXPECT_EQ(countMatches(*graph, inner + pattern::constant()), 0);
    EXPECT_EQ(countMatches(*graph, inner.shared() + pattern::constant()), 1);
}

TEST(Matcher, AMatchSeesTheRewritesBeforeItAndTheRootTakesTheNamesOfDeadNodes) {
    Net net;
    Graph graph = *net.finish({abs(abs(abs(abs(net.input({4})))))});
    const Pattern x = pattern::any();
    EXPECT_TRUE(pattern::rewrite(graph, pattern::call(Function::Abs, {pattern::call(Function::Abs, {x})}),
                                 [&](pattern::Match& m) { m.replace(Elementwise{Function::Abs}, {m[x]}); }));
    ASSERT_EQ(graph.nodes.size(), 1);
    EXPECT_EQ(graph.nodes[0].inputs[0], graph.inputs[0].value);
    EXPECT_EQ(graph.nodes[0].names.size(), 4);
}

TEST(Matcher, TheNamesOfALongChainStayInOrderAndAreNotCopiedAtEachStep) {
    Net net;
    Var y = net.input({4});
    for (int i = 0; i < 100; ++i) y = abs(y);
    Graph graph = *net.finish({y});
    std::vector<std::string> names;
    for (const Node& node : graph.nodes) names.push_back(node.names[0]);
    const Pattern x = pattern::any();
    size_t held = 0;
    pattern::rewrite(graph, pattern::call(Function::Abs, {pattern::call(Function::Abs, {x})}), [&](pattern::Match& m) {
        m.replace(Elementwise{Function::Abs}, {m[x]});
        held = graph.nodes[graph.nodes.size() - 2].names.size();
    });
    EXPECT_EQ(graph.nodes.at(0).names, names);
    EXPECT_EQ(held, 1) << "a dead node keeps no copy of the names before it";
}

TEST(Matcher, GeluIsFoundInEveryOrderOfItsFactors) {
    Net net;
    const Var x = net.input({9});
    const auto gate = [&] { return 1 + call(Function::Erf, {std::sqrt(0.5) * x}); };
    const Graph graph =
        simplified(*net.finish({0.5 * (gate() * x), gate() * (0.5 * x), x * (0.5 * gate()), gate() * 0.5 * x}));
    EXPECT_EQ(graph.nodes.size(), 4);
    for (const Node& node : graph.nodes) EXPECT_TRUE(computes(node, Function::Gelu));
}

}  // namespace
}  // namespace minnow::impl::test
