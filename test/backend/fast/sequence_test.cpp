// Tests the CPU's kernels for Recurrent and RealFft beside their decompositions.

#include <cmath>

#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

using testing::Contains;
using testing::StartsWith;
using Cell = Recurrent::Cell;

constexpr std::array kCells{Cell::Tanh, Cell::Relu, Cell::Gru, Cell::GruResetLast, Cell::Lstm};

/// Adds a layer whose weights are small enough for rounding errors to fade. Its bias and states are strided views.
Var layerOf(Net& net, const Recurrent& op, const Dim& steps, const Dim& batch, int64_t hidden, bool hasLengths = false,
            bool hasFixedWeights = true) {
    const Sizes sizes{op.directions(), op.gates() * hidden, hidden};
    const Var weights = hasFixedWeights ? net.weights(sizes) : net.input(toShape(sizes));
    Vars inputs{net.input({steps, batch, sizes[0], sizes[1]}), weights * (1 / std::sqrt(hidden)),
                transpose(net.input({sizes[1], sizes[0]}), {1, 0}),
                transpose(net.input({hidden, sizes[0], batch, op.states()}), {3, 2, 1, 0})};
    if (hasLengths) inputs.push_back(net.input({batch}, DataType::Int64));
    return add(op, inputs);
}

TEST_P(EveryInstructionSet, EachRecurrentCellInEachDirection) {
    using enum Recurrent::Direction;
    for (const Cell cell : kCells) {
        for (const auto direction : {Forward, Backward, Both}) {
            Net net;
            const Recurrent op{cell, direction};
            const Var y = layerOf(net, op, Dim::symbol("t"), Dim::symbol("n"), direction == Both ? 19 : 70,
                                  direction != Forward, direction != Backward);
            EXPECT_THAT(expectMatchesReference(net.finish({y}), {{{"t", 5}, {"n", 7}}, {{"t", 1}, {"n", 1}}}),
                        Contains(cell == Cell::Lstm ? "lstm" : (op.gates() == 3 ? "gru" : "rnn")));
        }
    }
}

TEST_P(EveryInstructionSet, ARecurrentLayerOfNoStepsKeepsItsStates) {
    Net net;
    const Var y = layerOf(net, {Cell::Lstm, Recurrent::Direction::Both}, Dim::symbol("t"), Dim::symbol("n"), 4, true);
    expectMatchesReference(net.finish({y}), {{{"t", 0}, {"n", 2}}});
}

TEST_P(EveryInstructionSet, ARecurrentLayerOfManySequencesWithAnEpilogue) {
    Net net;
    const Var y = layerOf(net, {Cell::Lstm}, 3, 200, 1, true) * net.input({5, 1, 1, 1}) + net.input({200, 1, 1});
    EXPECT_THAT(expectMatchesReference(net.finish({y})), Contains("lstm_mul_add"));
}

TEST_P(EveryInstructionSet, ThreadsShareTheUnitsOfALargeRecurrentLayer) {
    for (const Cell cell : {Cell::Gru, Cell::Lstm}) {
        Net net;
        expectMatchesReference(net.finish({layerOf(net, {cell}, Dim::symbol("t"), 2, 190, true, cell == Cell::Gru)}),
                               {{{"t", 3}}, {{"t", 0}}});
    }
}

TEST_P(EveryInstructionSet, ANaNStaysInItsSequence) {
    for (const Cell cell : kCells) {
        Net net;
        const auto graph = net.finish({layerOf(net, {cell}, 3, 9, 5)});
        std::vector<Tensor> inputs = inputsFor(*graph);
        inputs[0].setReal(0, NAN);
        inputs[0].setReal(inputs[0].count() - 1, -INFINITY);
        expectRight(*open(graph), inputs);
    }
}

TEST_P(EveryInstructionSet, RealFftsOfAnyLengthAndTheirInverses) {
    for (const int64_t length : {1, 2, 3, 4, 6, 11, 14, 15, 26, 49, 64, 97, 400}) {
        Net net;
        const Dim frames = Dim::symbol("n");
        const Vars ys{add(RealFft{length}, {net.input({frames, length})}),
                      add(RealFft{length, 0, true}, {net.input({frames, length / 2 + 1, 2})})};
        EXPECT_THAT(expectMatchesReference(net.finish(ys), {{{"n", 1}}, {{"n", 7}}, {{"n", 51}}}),
                    testing::ElementsAre("fft", "fft"));
    }
}

TEST_P(EveryInstructionSet, LongRealFfts) {
    for (const int64_t length : {1 << 14, 2 * 509}) {
        Net net;
        const Var spectrum = add(RealFft{length}, {net.input({length})});
        expectMatchesReference(net.finish({spectrum, add(RealFft{length, 0, true}, {spectrum})}));
    }
}

TEST_P(EveryInstructionSet, ShortTimeFourierTransforms) {
    for (const int64_t length : {20, 9}) {
        Net net;
        const Var y = add(RealFft{length, 3}, {net.input({2, Dim::symbol("n")}), net.input({length})});
        EXPECT_THAT(expectMatchesReference(net.finish({y * y}), {{{"n", 200}}, {{"n", length}}, {{"n", 5}}}),
                    Contains("fft_mul"));
    }
}

TEST_P(EveryInstructionSet, RealFftsOfViewsIntoAnyLayout) {
    Net net;
    const Var x = transpose(net.input({12, 5, 3}), {2, 1, 0});
    const Var weights = flip(net.input({12}), 0);
    const auto forward = [&](double factor) { return add(RealFft{12}, {stored(x * factor), weights}); };
    const Var inverse = add(RealFft{12, 0, true}, {transpose(net.input({2, 7, 5, 3}), {3, 2, 1, 0})});
    const Var frames = add(RealFft{12, 2}, {net.input({1, 30})});
    const Var pooled = add(Pool{Pool::Kind::Max, {1, 1}, window()}, {add(RealFft{12}, {x})});
    EXPECT_THAT(expectMatchesReference(net.finish({forward(2) * net.input({7, 1}), conv(net, forward(3), 4), pooled,
                                                   inverse + net.input({5, 1}), sum(frames, {3})})),
                Contains(StartsWith("fft")).Times(5));
}

TEST_P(EveryInstructionSet, ANaNStaysInItsFrame) {
    Net net;
    const auto session = open(net.finish({add(RealFft{24}, {net.input({9, 24})})}));
    std::vector<Tensor> inputs = inputsFor(session->graph());
    inputs[0].setReal(30, NAN);
    session->run(inputs);
    for (int64_t i = 0; i < 9 * 26; i += 2) EXPECT_EQ(std::isnan(session->output(0).real(i)), i / 26 == 1) << i;
}

}  // namespace
}  // namespace minnow::impl::test
