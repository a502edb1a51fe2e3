#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

TEST_P(EveryBackend, OneSessionServesAnySize) {
    Net net;
    const Var x = net.input({Dim::symbol("n"), 3, Dim::symbol("h"), Dim::symbol("w")});
    const Var y = add(Pool{Pool::Kind::Max, {2, 2}, window(2)}, {relu(conv(net, x, 6, 3, 2))});
    const Var z = reshape(conv(net, y, 6, 3, 1, 6), {x.size(0), x.integers({6, -1})});
    const Bindings large{{"n", 2}, {"h", 70}, {"w", 91}};
    expectMatchesReference(net.finish({z, reduce(Reduce::Kind::Mean, z, {2})}),
                           {large, {{"n", 1}, {"h", 3}, {"w", 4}}, {{"n", 0}, {"h", 9}, {"w", 9}}, large});
}

TEST_P(EveryBackend, ADynamicSizeOfOneBroadcasts) {
    Net net;
    const Var y = net.input({Dim::symbol("a"), 5}) + net.input({Dim::symbol("b"), 5});
    expectMatchesReference(net.finish({y}), {{{"a", 3}, {"b", 3}}, {{"a", 1}, {"b", 4}}, {{"a", 4}, {"b", 1}}});
}

TEST_P(EveryBackend, NonZeroInTheMiddle) {
    Net net;
    const Var x = relu(net.input({5, 9}));
    const Var found = add(NonZero{}, {x});
    const Var y = exp(add(Expand{}, {reduce(Reduce::Kind::Sum, x, {0, 1}) / 10, found.sizes()}));
    const auto graph = net.finish({found, y});
    const auto session = open(graph);
    expectAllOnTarget(*session);
    for (const uint32_t seed : {1, 2, 3}) {
        std::vector<Tensor> inputs;
        inputs.push_back(seed < 3 ? seeded({5, 9}, seed) : Tensor(DataType::Float32, {5, 9}));
        expectRight(*session, inputs);
    }
    EXPECT_EQ(session->output(1).sizes(), (Sizes{2, 0}));
}

TEST_P(EveryBackend, IfInTheMiddle) {
    Net net;
    const Var condition = net.input({}, DataType::Bool);
    const Var x = conv(net, net.input({1, 3, 6, 6}), 4);
    const Vars y = branch(
        condition,
        [&](Subgraph& inner) { return Vars{add(Conv{window(2, 1)}, {inner(x), inner(net.weights({4, 4, 3, 3}))})}; },
        [&](Subgraph& inner) { return Vars{exp(inner(x))}; });
    const auto graph = net.finish({relu(y[0])});
    const auto session = open(graph);
    expectAllOnTarget(*session);
    std::vector<Tensor> inputs = inputsFor(*graph);
    for (const int taken : {1, 0, 1}) {
        inputs[0].setInteger(0, taken);
        expectRight(*session, inputs);
        EXPECT_EQ(session->output(0).sizes()[2], taken == 1 ? 3 : 6);
    }
}

TEST_P(EveryBackend, AShapeMayComeFromAnInput) {
    Net net;
    const Var x = relu(net.input({4, 6}));
    const auto graph = net.finish({exp(reshape(x, {net.input({2}, DataType::Int64)}))});
    const auto session = open(graph);
    expectAllOnTarget(*session);
    std::vector<Tensor> inputs = inputsFor(*graph);
    for (const Sizes& shape : {Sizes{3, 8}, {-1, 2}}) {
        inputs[1] = Tensor::ofIntegers(DataType::Int64, {2}, shape);
        expectRight(*session, inputs);
    }
    inputs[1] = Tensor::ofIntegers(DataType::Int64, {2}, {5, 5});
    EXPECT_THAT([&] { session->run(inputs); }, failsWith("[4, 6] cannot be reshaped to [5, 5]"));
}

}  // namespace
}  // namespace minnow::impl::test
