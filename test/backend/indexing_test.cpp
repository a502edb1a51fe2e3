#include <cmath>

#include "support/targets.hpp"

namespace minnow::impl::test {

namespace {

using enum DataType;

TEST_P(EveryBackend, GatherOnEachAxis) {
    for (const int64_t axis : {0, 1, 2}) {
        Net net;
        const Var indices = net.input({2, 3}, Int64) - 2;
        expectMatchesReference(net.finish({relu(gather(stored(-net.input({5, 6, 7})), axis, {indices}))}));
    }
}

TEST_P(EveryBackend, GatherByTuplesOfBytes) {
    Net net;
    expectMatchesReference(
        net.finish({gather(net.input({3, 5, 6}, UInt8), 1, {net.input({7, 1}, Int32), net.input({3}, Int64)})}));
}

TEST_P(EveryBackend, AnIndexOutOfRangeIsAnErrorAndTheSessionGoesOn) {
    for (const bool scatters : {false, true}) {
        Net net;
        const Var x = net.input({5, 3});
        const Var indices = net.input({4}, Int64);
        net.builder().setNames({"pick"});
        const auto graph = net.finish({scatters ? scatter(x, 0, {indices}, x.scalar(1)) : gather(x, 0, {indices})});
        const auto session = open(graph);
        expectAllOnTarget(*session);
        std::vector<Tensor> inputs = inputsFor(*graph);
        for (const int64_t wrong : {int64_t{5}, int64_t{-6}, int64_t{1} << 32}) {
            inputs[1].setInteger(2, wrong);
            EXPECT_THAT([&] { session->run(inputs); }, failsWith("node \"pick\""));
        }
        inputs[1].setInteger(2, -5);
        expectRight(*session, inputs);
    }
}

TEST_P(EveryBackend, ScatterWithRepeatedIndices) {
    for (const auto& [axis, combine] :
         {std::pair(0, Function::Identity), {1, Function::Add}, {1, Function::Identity}}) {
        Net net;
        const Var updates = axis == 0 ? net.input({40, 7}) : net.input({6, 40});
        expectMatchesReference(
            net.finish({scatter(net.input({6, 7}), axis, {net.input({40}, Int64)}, updates, combine) * 2}));
    }
}

TEST_P(EveryBackend, EachModeOfPadding) {
    for (const Pad::Mode mode : {Pad::Mode::Fill, Pad::Mode::Edge, Pad::Mode::Reflect, Pad::Mode::Wrap}) {
        Net net;
        const Var x = net.input({2, 4, 5});
        expectMatchesReference(net.finish({pad(x, x.integers({0, 2, 7, 0, 1, 3}), x.scalar(9), mode)}));
    }
}

TEST_P(EveryInstructionSet, PaddingThatCropsOrNotTakesItsEpilogue) {
    for (const int64_t before : {2, -2}) {
        Net net;
        const Var x = net.input({Dim::symbol("n"), 4, 5});
        const Var y = pad(x, x.integers({1, before, 0, 0, 1, 3}), net.input({}));
        expectMatchesReference(net.finish({y * net.input({5 + before, 8})}), {{{"n", 3}}, {{"n", 0}}});
    }
}

TEST_P(EveryBackend, CumulativeSumsAndProducts) {
    for (const Scan& op : {Scan{0, false, false}, {1, false, true}, {1, true, false}}) {
        Net net;
        expectMatchesReference(net.finish({add(op, {net.input({5, 150})}) + 1}));
    }
    Net net;
    expectMatchesReference(net.finish({add(Scan{}, {net.input({99}, Int64)})}));
}

TEST_P(EveryBackend, TopKKeepsTheOrderOfEquals) {
    Net net;
    const Var x = net.input({3, 50}, Int32);
    const Var y = net.input({21, 2});
    const auto graph = net.finish({add(TopK{1}, {x, x.integers({17})}), add(TopK{0, false}, {y, y.integers({21})})});
    std::vector<Tensor> inputs = inputsFor(*graph);
    inputs[1].setReal(4, NAN);
    expectMatchesInBothPrecisions(graph, std::move(inputs));
}

TEST_P(EveryGpu, WindowsOverThreeAxes) {
    Net net;
    const Window deep{{2, 1, 1}, {1, 1, 2}, {1, 0, 1, 1, 1, 1}};
    const Var x = add(Conv{deep}, {net.input({2, 3, 7, 4, 6}), net.weights({5, 3, 3, 2, 2})});
    const Var y = add(Conv{deep, 5}, {x, net.weights({5, 1, 2, 2, 2})});
    expectMatchesReference(net.finish({y, add(Pool{Pool::Kind::Average, {3, 2, 2}, deep}, {x})}));
}

TEST_P(EveryInstructionSet, AScatterOfOneRowNeedsNoCopyOfTheRest) {
    Net net;
    const Var x = net.input({2000, 128});
    const auto graph = net.finish({add(Scatter{}, {x, net.input({1, 128}), x.integers({7})})});
    const auto session = open(graph);
    expectRight(*session, inputsFor(*graph));
    EXPECT_LT(session->usage().activationBytes, 1.1 * session->output(0).bytes());
}

}  // namespace

}  // namespace minnow::impl::test
