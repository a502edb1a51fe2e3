#include <cmath>

#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

using Kind = Reduce::Kind;

TEST_P(EveryBackend, EachKindOfReduction) {
    for (const Kind kind : {Kind::Sum, Kind::Mean, Kind::Max, Kind::Min, Kind::Product, Kind::LogSumExp}) {
        Net net;
        expectMatchesInBothPrecisions(net.finish({reduce(kind, stored(-net.input({3, 5, 6})), {1}) * 2}));
    }
}

TEST_P(EveryBackend, ReductionOverAnySetOfAxes) {
    for (const Axes& axes : {Axes{0}, {3}, {0, 2}, {0, 1, 2, 3}}) {
        Net net;
        expectMatchesReference(net.finish({reduce(Kind::Sum, net.input({3, 7, 2, 19}), axes, false)}));
    }
}

TEST_P(EveryBackend, NormsAreOneKernelEach) {
    Net net;
    const Var x = net.input({2, 9, 11});
    EXPECT_THAT(expectMatchesInBothPrecisions(net.finish({sum(abs(x), {0, 1}), sqrt(sum(x * x, {2}, false))})),
                testing::ElementsAre("abs_reduce_sum", "mul_reduce_sum_sqrt"));
}

TEST_P(EveryBackend, LogSumExpOfLargeAndInfiniteValues) {
    Net net;
    std::vector<Tensor> inputs;
    inputs.push_back(Tensor::ofReals(DataType::Float32, {5, 2},
                                     {900, 901, -900, -901, -INFINITY, -INFINITY, INFINITY, INFINITY, NAN, 1}));
    const auto session = open(net.finish({reduce(Kind::LogSumExp, net.input({5, 2}), {1})}));
    expectAllOnTarget(*session);
    expectRight(*session, inputs);
}

TEST_P(EveryBackend, ASumIsWideAtLowPrecision) {
    Net net;
    expectMatchesInBothPrecisions(net.finish({-stored(sum(stored(net.input({2, 9000}) + 30), {1}))}));
}

TEST_P(EveryBackend, FewSumsOfVeryManyElements) {
    for (const Axes& axes : {Axes{0}, {0, 1}}) {
        Net net;
        expectMatchesReference(net.finish({mean(net.input({100003, 6}) + 1, axes, false)}));
    }
}

TEST_P(EveryBackend, ReductionOfIntegers) {
    Net net;
    const Var x = net.input({3, 41}, DataType::Int64) * 1e12;
    expectMatchesReference(net.finish({sum(x, {1}), mean(x, {0}), largest(net.input({5, 7}, DataType::Int8), {1}),
                                       least(net.input({5, 2}, DataType::Bool), {1})}));
}

TEST_P(EveryBackend, ALayerNormInSmallOpsDoesNotOverflow) {
    Net net;
    const Var x = stored(matmul(net.input({3, 16}), net.weights({16, 96})) * 500);
    const Var centered = x - mean(x, {1});
    const Var y = centered / sqrt(mean(stored(pow(centered, 2)), {1}) + 1e-5);
    expectMatchesInBothPrecisions(net.finish({y}));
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
    expectAllOnTarget(*session);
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
