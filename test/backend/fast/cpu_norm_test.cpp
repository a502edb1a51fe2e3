// Tests the CPU's kernels for Norm and Softmax beside their decompositions.

#include <cmath>

#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

/// Returns an input [batch, channels, height, width] that lies channels-last in memory.
Var channelsLastInput(Net& net, const Dim& channels, const Dim& height, const Dim& width, const Dim& batch = 1) {
    return transpose(net.input({batch, height, width, channels}), {0, 3, 1, 2});
}

TEST_P(EveryInstructionSet, NormsAndSoftmaxesOfLinesOfAnyLength) {
    for (const int64_t axis : {0, 1}) {
        Net net;
        const Dim length = Dim::symbol("length");
        const Dim lines = Dim::symbol("lines");
        const Var x = net.input(axis == 0 ? Shape{length, lines} : Shape{lines, length});
        const Var scale = net.input(axis == 0 ? Shape{length, 1} : Shape{length});
        const Vars ys{relu(add(Norm{{axis}, 1e-2}, {x}) * scale + scale),
                      add(Norm{{axis}, 1e-5, false}, {x}) * scale + x, softmax(x, axis) * scale, logSoftmax(x, axis)};
        std::vector<Bindings> sizes{
            {{"length", 5000}, {"lines", 1}}, {{"length", 300}, {"lines", 3}}, {{"length", 2}, {"lines", 4500}}};
        for (const int64_t n : {1, 3, 4, 7, 16, 33, 100}) sizes.push_back({{"length", n}, {"lines", 37}});
        EXPECT_THAT(expectMatchesReference(net.finish(ys), sizes),
                    testing::ElementsAre("norm_mul_add_relu", "norm_mul_add", "softmax_mul", "softmax"));
    }
}

TEST_P(EveryInstructionSet, NormsOverAnyAxesInEitherLayout) {
    const std::vector<Norm> ops{
        {{2, 3}, 1e-5},        {{1, 2, 3}, 1e-5, true, 3, 1}, {{1, 2, 3}, 1e-5},          {{1}, 1e-5},
        {{0, 2}, 1e-5, false}, {{1}, 1e-5, true, 2, 1},       {{0, 3}, 1e-5, true, 2, 3}, {{0, 1, 2, 3}, 1e-5}};
    for (const Norm& op : ops) {
        Net net;
        const Dim batch = Dim::symbol("n");
        const Dim height = Dim::symbol("h");
        const Var scale = net.weights({18, 1, 1});
        const Var first = net.input({batch, 18, height, 20});
        const Var last = channelsLastInput(net, 18, height, 20, batch);
        const Vars ys{add(op, {first}) * scale + last, call(Function::Silu, {add(op, {last}) * scale + scale}),
                      conv(net, add(op, {flip(first, 3)}), 2)};
        EXPECT_THAT(expectMatchesReference(net.finish(ys), {{{"n", 1}, {"h", 15}}, {{"n", 3}, {"h", 1}}}),
                    testing::Contains(testing::StartsWith("norm")).Times(3));
    }
}

TEST_P(EveryInstructionSet, SoftmaxesOverEachAxisInEitherLayout) {
    for (const int64_t axis : {0, 1, 2, 3}) {
        Net net;
        const Var first = net.input({2, 3, 1, 21});
        const Var last = channelsLastInput(net, 2, 19, 5, 3);
        expectMatchesReference(
            net.finish({softmax(first, axis), logSoftmax(last, axis), conv(net, softmax(first * 2, axis), 2),
                        concat({softmax(last, axis), -last}, 1)}));
    }
}

TEST_P(EveryInstructionSet, AnEpilogueMayReadANormTwiceOrChangeItsType) {
    Net net;
    const Var x = channelsLastInput(net, 6, 20, 20);
    const Var y = add(Norm{{1}, 1e-5}, {x});
    const auto rounded = [](Var z) { return cast(clip(z * 0 + 3, 0, 9), DataType::UInt8); };
    expectMatchesReference(net.finish({y * 2 + y, rounded(add(Norm{{2, 3}, 1e-5}, {x})), rounded(softmax(x, 2)),
                                       rounded(softmax(net.input({50, 2}), 1))}));
}

TEST_P(EveryInstructionSet, ALargeMeanCostsANormNoAccuracy) {
    for (const Norm& op : {Norm{{1}}, Norm{{2, 3}}, Norm{{1, 2, 3}, 0, true, 2, 1}}) {
        Net net;
        const auto session = open(net.finish({add(op, {channelsLastInput(net, 40, 30, 30)})}));
        std::vector<Tensor> inputs = inputsFor(session->graph());
        for (int64_t i = 0; i < inputs[0].count(); ++i) inputs[0].setReal(i, std::round(inputs[0].real(i) * 64) / 64);
        session->run(inputs);
        const Tensor expected = session->output(0).denseCopy();
        for (int64_t i = 0; i < inputs[0].count(); ++i) inputs[0].setReal(i, inputs[0].real(i) + 1000);
        session->run(inputs);
        // The mean is rounded to a float, whose step at 1,000 is 6e-5.
        expectClose(session->output(0), expected, 6e-5);
    }
}

TEST_P(EveryInstructionSet, ALogSoftmaxKeepsTheSmallTerms) {
    Net net;
    const auto session = open(net.finish({logSoftmax(net.input({3}), 0)}));
    std::vector<Tensor> inputs;
    inputs.push_back(Tensor::ofReals(DataType::Float32, {3}, {0, 30, 0}));
    session->run(inputs);
    EXPECT_NEAR(session->output(0).real(1) / (-2 * std::exp(-30)), 1, 1e-5);
}

TEST_P(EveryInstructionSet, NonFiniteValuesStayInTheirLines) {
    for (const int64_t length : {3, 21}) {
        Net net;
        const Var x = net.input({6, length});
        const Var turned = net.input({length, 6});
        const auto graph =
            net.finish({softmax(x, 1), logSoftmax(x, 1), add(Norm{{1}, 1e-5}, {x}), add(Norm{{1}, 1e-5, false}, {x}),
                        softmax(turned, 0), logSoftmax(turned, 0), add(Norm{{0}, 1e-5}, {turned})});
        std::vector<Tensor> inputs = inputsFor(*graph);
        const auto set = [&](int64_t line, int64_t at, double value) {
            inputs[0].setReal(line * length + at, value);
            inputs[1].setReal(at * 6 + line, value);
        };
        set(0, 1, NAN);
        set(1, 2, INFINITY);
        set(2, 0, -INFINITY);
        for (int64_t at = 0; at < length; ++at) set(3, at, -INFINITY);
        set(4, length - 1, NAN);
        expectRight(*open(graph), inputs);
    }
}

TEST_P(EveryInstructionSet, RowWiseNormsAndSoftmaxesRunInChains) {
    Net net;
    const Var x = net.input({2, 1500, 24});
    const Var y = add(Norm{{2}, 1e-5}, {matmul(x, net.weights({24, 24})) + x}) * net.weights({24});
    expectMatchesReference(net.finish({softmax(matmul(y, net.weights({24, 3})), 2) * 2}));
}

}  // namespace
}  // namespace minnow::impl::test
