#include "support/targets.hpp"

// lavapipe ends the loops of an invocation after 65,535 iterations, so each of these is wrong there if a kernel rests
// on one.

namespace minnow::impl::test {
namespace {

const Dim kLoopSize = Dim::symbol("size");

Var pool(Var x, Pool::Kind kind, const Sizes& kernel, int64_t pad, int64_t stride = 1, int64_t dilation = 1) {
    const size_t axes = kernel.size();
    return add(Pool{kind, kernel, {Sizes(axes, stride), Sizes(axes, dilation), Sizes(2 * axes, pad)}}, {x});
}

TEST_P(EveryBackend, APoolTakesAnyNumberOfTaps) {
    Net net;
    const Var x = net.input({1, 2, 270, 271}) + 1;
    expectMatchesReference(
        net.finish({pool(x, Pool::Kind::Average, {269, 270}, 0), pool(x, Pool::Kind::Max, {270, 270}, 0),
                    pool(net.input({1, 1, 70001}) + 1, Pool::Kind::Average, {70000}, 0)}));
}

TEST_P(EveryBackend, APoolVisitsOnlyTheTapsInsideItsInput) {
    Net net;
    const Var x = net.input({2, 5, 6, 7});
    Vars pools{pool(x, Pool::Kind::Max, {40001, 40001}, 20000, 2),
               pool(x, Pool::Kind::AveragePadded, {41, 41}, 39, 1, 2)};
    if (isGpu()) pools.push_back(pool(net.input({1, 2, 5, 4, 3}), Pool::Kind::Average, {9, 301, 301}, 150, 20));
    expectMatchesReference(net.finish(pools));
}

TEST_P(EveryGpu, ADepthwiseConvolutionTakesAnyNumberOfTaps) {
    Net net;
    const Var x = net.input({1, 2, 270, 271}) + 1;
    expectMatchesReference(net.finish({add(Conv{window(), 2}, {x, net.weights({2, 1, 270, 270}) + 1})}));
}

TEST_P(EveryGpu, AResizeToALongAxisTakesAVariantWithShortLoops) {
    const std::function<Var(Net&, Var)> cases[] = {
        [](Net& /*net*/, Var x) { return sum(x, {1}); },
        [](Net& /*net*/, Var x) { return add(Scan{1}, {x}); },
        [](Net& /*net*/, Var x) { return softmax(x, 1); },
        [](Net& net, Var x) { return matmul(x, net.input({kLoopSize, 2}) + 1); },
    };
    for (const auto& build : cases) {
        Net net;
        const Var y = build(net, net.input({2, kLoopSize}) + 1);
        const auto graph = net.finish({y});
        Session session(graph, backendsFor(GetParam()), {.shapes = {{"x0", {2, 2}}}});
        for (const int64_t size : {300'000, 5}) {
            expectRight(session, inputsFor(*graph, {{"size", size}}), 1e-4);
            expectAllOnTarget(session);
        }
    }
}

TEST_P(EveryGpu, TopKOfALongLineSeesItsEnd) {
    Net net;
    const Var x = net.input({300'000});
    const auto session = open(net.finish({add(TopK{}, {x, x.integers({2})})}));
    expectAllOnTarget(*session);
    std::vector<Tensor> inputs = inputsFor(session->graph());
    inputs[0].setReal(299'999, 3);
    inputs[0].setReal(7, 2);
    session->run(inputs);
    EXPECT_THAT(session->output(0).integers(), testing::ElementsAre(299'999, 7));
}

TEST_P(EveryGpu, AScatterOfManyUpdatesToOnePlaceMovesToTheCpu) {
    Net net;
    const Var x = net.input({2}, DataType::Int32);
    const Var updates = net.input({70'000}, DataType::Int32);
    const Var indices = net.input({70'000}, DataType::Int64);
    const auto session = open(net.finish({scatter(x, 0, {indices * 0}, updates, Function::Add)}));
    expectAllOnTarget(*session);
    expectRight(*session, inputsFor(session->graph()));
    EXPECT_THAT(session->kernels().back().reason, testing::HasSubstr("a loop too long"));
}

}  // namespace
}  // namespace minnow::impl::test
