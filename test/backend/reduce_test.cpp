#include <cmath>

#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

using Kind = Reduce::Kind;

TEST_P(EveryBackend, EachKindOfReduction) {
    for (const Kind kind : {Kind::Sum, Kind::Mean, Kind::Max, Kind::Min, Kind::Product}) {
        Net net;
        expectMatchesReference(net.finish({reduce(kind, net.input({3, 5, 6}), {1}) * 2}));
    }
}

TEST_P(EveryBackend, ReductionOverAnySetOfAxes) {
    for (const Axes& axes : {Axes{0}, {3}, {0, 2}, {0, 1, 2, 3}}) {
        Net net;
        expectMatchesReference(net.finish({reduce(Kind::Sum, net.input({3, 7, 2, 19}), axes, false)}));
    }
}

TEST_P(EveryBackend, ALongSumStaysAccurate) {
    Net net;
    expectMatchesReference(net.finish({reduce(Kind::Mean, net.input({2, 70001}) + 3, {1})}));
}

TEST_P(EveryBackend, ReductionOverNothingIsItsStart) {
    Net net;
    expectMatchesReference(net.finish({reduce(Kind::Max, net.input({3, 0}), {1})}));
}

TEST_P(EveryBackend, MinPropagatesNan) {
    Net net;
    const auto graph = net.finish({reduce(Kind::Min, net.input({3, 90}), {1})});
    std::vector<Tensor> inputs = inputsFor(*graph);
    inputs[0].setReal(100, NAN);
    const auto session = open(graph);
    expectRight(*session, inputs);
    EXPECT_TRUE(std::isnan(session->output(0).real(1)));
}

TEST_P(EveryBackend, SqueezeAndExcite) {
    Net net;
    const Var x = conv(net, net.input({2, 3, 6, 6}), 10);
    expectMatchesReference(net.finish({x * call(Function::Sigmoid, {conv(net, reduce(Kind::Mean, x, {2, 3}), 10)})}));
}

TEST_P(EveryBackend, SoftmaxOfLargeValues) {
    Net net;
    expectMatchesReference(net.finish({softmax(net.input({3, 37}) + 200, 1)}));
}

}  // namespace
}  // namespace minnow::impl::test
