#include <cmath>

#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

using testing::ElementsAre;

void expectConv(const auto& check, const Shape& x, const Sizes& weights, const Window& attributes, int64_t groups = 1) {
    SCOPED_TRACE(toText(x) + " by " + toText(weights));
    Net net;
    check(net.finish({add(Conv{attributes, groups}, {net.input(x), net.weights(weights)})}), std::vector<Bindings>{{}});
}

TEST_P(EveryBackend, PointwiseConv) {
    expectConv(expectMatchesReference, {2, 19, 5, 7}, {67, 19, 1, 1}, window());
    expectConv(expectMatchesReference, {1, 1030, 3, 3}, {5, 1030, 1, 1}, window(2));
}

TEST_P(EveryBackend, ConvWithStridesDilationsAndUnevenPads) {
    expectConv(expectMatchesReference, {2, 3, 23, 18}, {17, 3, 7, 7}, window(2, 3));
    expectConv(expectMatchesReference, {1, 9, 11, 13}, {6, 9, 3, 2}, {{2, 1}, {2, 3}, {0, 3, 2, 1}});
    expectConv(expectMatchesReference, {1, 70, 2, 300}, {33, 70, 3, 3}, window(1, 1));
}

TEST_P(EveryInstructionSet, EachKindOfConvTakesOneSlopeOrOneForEachChannel) {
    for (const auto& [outputs, kernel, groups] : {std::array{77, 1, 1}, {23, 3, 1}, {19, 3, 19}}) {
        for (const Sizes& slopes : {Sizes{}, Sizes{outputs, 1, 1}, Sizes{14}}) {
            Net net;
            const Var y =
                conv(net, net.input({1, 19, 12, 14}), outputs, kernel, 1, groups) + net.weights({outputs, 1, 1});
            EXPECT_EQ(
                expectMatchesReference(net.finish({call(Function::LeakyRelu, {y, net.weights(slopes)}) + 1})).size(),
                1);
        }
    }
}

TEST_P(EveryBackend, ConvWhosePaddingPassesItsKernel) {
    expectConv(expectMatchesReference, {1, 4, 1, 2}, {3, 4, 2, 2}, window(1, 3));
}

TEST_P(EveryBackend, DilatedConvWithTapsThatNeverReachTheInput) {
    expectConv(expectMatchesReference, {2, 9, 5, 14}, {11, 9, 3, 3}, window(1, 12, 12));
    expectConv(expectMatchesReference, {1, 3, 1, 1}, {4, 3, 2, 2}, window(1, 2, 4));
}

TEST_P(EveryInstructionSet, WinogradTilesCoverRaggedEdges) {
    const auto expectTiles = [](const char* name, const Shape& x, int64_t outputs, const Window& attributes) {
        Net net;
        const Var y = add(Conv{attributes}, {net.input(x), net.weights({outputs, x[1].number(), 3, 3})});
        const Var z = call(Function::Silu, {y + net.weights({outputs, 1, 1}) + net.input(y.shape())});
        EXPECT_THAT(expectMatchesReference(net.finish({z})), ElementsAre(testing::StartsWith(name))) << toText(x);
    };
    expectTiles("conv_winograd4", {2, 19, 23, 30}, 21, window(1, 1));
    expectTiles("conv_winograd4", {1, 16, 18, 13}, 70, {{1, 1}, {1, 1}, {0, 3, 2, 0}});
    expectTiles("conv_winograd2", {1, 33, 7, 7}, 130, window(1, 1));
}

TEST_P(EveryInstructionSet, WinogradServesSizesItWasNotChosenFor) {
    Net net;
    const Var y = relu(conv(net, net.input({Dim::symbol("n"), 16, Dim::symbol("h"), Dim::symbol("w")}), 24, 3));
    EXPECT_THAT(
        expectMatchesReference(net.finish({y}), {{{"n", 3}, {"h", 1}, {"w", 2}}, {{"n", 1}, {"h", 5}, {"w", 281}}}),
        ElementsAre("conv_winograd4_relu"));
}

TEST_P(EveryBackend, ConvsInBothPrecisions) {
    for (const int64_t kernel : {1, 3}) {
        Net net;
        const Var x = stored(net.input({2, 37, 6, 9}));
        expectMatchesInBothPrecisions(
            net.finish({stored(relu(conv(net, x, 67, kernel, 2) + net.weights({67, 1, 1})))}));
    }
}

TEST_P(EveryBackend, ConvOverOneAxisWithChannelsLast) {
    expectConv(expectMatchesReference, {2, 31, 6}, {10, 6, 4},
               {{3}, {1}, {0, 0}, Window::Padding::SameBefore, false, true});
}

TEST_P(EveryBackend, GroupedConv) {
    expectConv(expectMatchesReference, {1, 12, 6, 5}, {24, 4, 3, 3}, window(1, 1), 3);
    expectConv(expectMatchesReference, {2, 6, 6, 5}, {10, 3, 3, 3}, window(2, 1), 2);
    expectConv(expectMatchesReference, {1, 5, 6, 5}, {15, 1, 3, 3}, window(1, 1), 5);
}

TEST_P(EveryBackend, DepthwiseConv) {
    expectConv(expectMatchesReference, {2, 21, 9, 17}, {21, 1, 3, 3}, window(1, 1), 21);
    expectConv(expectMatchesReference, {1, 35, 12, 33}, {35, 1, 5, 5}, window(2, 2), 35);
    expectConv(expectMatchesReference, {1, 7, 9, 9}, {7, 1, 2, 3}, window(3, 2, 2), 7);
}

TEST_P(EveryBackend, ConvFusesAnyPointwiseEpilogue) {
    Net net;
    const Var x = net.input({1, 6, 7, 5});
    const Var y = conv(net, x, 6, 3) + net.weights({6, 1, 1}) + x;
    const Var z = call(Function::Softplus, {call(Function::Elu, {y, y.scalar(0.7)})});
    EXPECT_THAT(expectMatchesReference(net.finish({z})), ElementsAre("conv_add_add_elu_softplus"));
}

TEST_P(EveryBackend, AnEpilogueMayReadAValueTwice) {
    Net net;
    const Var y = conv(net, net.input({1, 6, 4, 5}), 6, 3, 1, 6) + net.weights({6, 1, 1});
    EXPECT_THAT(expectMatchesReference(net.finish({relu(y) - y})), ElementsAre("depthwise_add_relu_sub"));
}

TEST_P(EveryBackend, Pools) {
    for (const Pool::Kind kind : {Pool::Kind::Max, Pool::Kind::Average, Pool::Kind::AveragePadded}) {
        Net net;
        Window attributes = window(2, 1);
        attributes.roundUp = true;
        expectMatchesReference(net.finish({add(Pool{kind, {3, 3}, attributes}, {net.input({2, 19, 8, 11})}) * 2}));
    }
}

TEST_P(EveryBackend, MaxPoolAndReluKeepNan) {
    Net net;
    const auto graph = net.finish({relu(add(Pool{Pool::Kind::Max, {2, 2}, window(2)}, {net.input({1, 3, 4, 4})}))});
    std::vector<Tensor> inputs = inputsFor(*graph);
    inputs[0].setReal(0, NAN);
    inputs[0].setReal(15, NAN);
    const auto session = open(graph);
    expectAllOnTarget(*session);
    expectRight(*session, inputs);
    EXPECT_TRUE(std::isnan(session->output(0).real(3)));
}

}  // namespace
}  // namespace minnow::impl::test
