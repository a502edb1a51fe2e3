// Tests that chains give the reference's results at any size, and keep their intermediate tensors out of the arena.

#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

/// Adds a MobileNet block: expand, depthwise and project.
Var bottleneck(Net& net, Var x, int64_t kernel, int64_t stride) {
    const Var wide = relu(conv(net, x, 50));
    return conv(net, relu(conv(net, wide, 50, kernel, stride, 50)), 5);
}

TEST_P(EveryInstructionSet, AChainNeverStoresItsInnerTensorsWhole) {
    Net net;
    const auto graph = net.finish({bottleneck(net, net.input({1, 5, 400, 50}), 3, 2)});
    const auto session = open(graph);
    expectRight(*session, inputsFor(*graph));
    EXPECT_LT(session->usage().activationBytes, 400 * 50 * 50 * sizeof(float));
}

TEST_P(EveryInstructionSet, BandsCrossFeatureMapsAndKeepTheRowsThatWindowsShare) {
    for (const auto& [kernel, stride] : {std::pair{3, 1}, {5, 2}, {1, 3}}) {
        Net net;
        const Var x = net.input({Dim::symbol("n"), 5, Dim::symbol("h"), Dim::symbol("w")});
        const Var y = bottleneck(net, x, kernel, stride);
        expectMatchesReference(
            net.finish({stride == 1 ? y + x : y}),
            {{{"n", 3}, {"h", 33}, {"w", 31}}, {{"n", 1}, {"h", 1}, {"w", 1}}, {{"n", 1}, {"h", 4}, {"w", 700}}});
    }
}

TEST_P(EveryInstructionSet, AttentionAndANormRunRowByRow) {
    Net net;
    const Dim tokens = Dim::symbol("t");
    const Var scores = matmul(net.input({3, tokens, 8}), net.input({3, 8, tokens}));
    const Var y = matmul(softmax(scores, -1), net.input({3, tokens, 20}));
    expectMatchesReference(net.finish({normalize(y, {2}, 1e-2).y}), {{{"t", 150}}, {{"t", 1}}, {{"t", 7}}});
}

TEST_P(EveryInstructionSet, AChainWritesAttentionWeightsStraightToTheHost) {
    Net net;
    const Var weights = softmax(matmul(net.input({6, 200, 4}), net.input({6, 4, 200})), -1);
    const Var maps = reshape(weights, {weights.integers({2, 3, 200, 200})});
    const auto graph = net.finish({matmul(weights, net.input({6, 200, 4})), maps});
    const auto session = open(graph);
    expectRight(*session, inputsFor(*graph));
    EXPECT_THAT(session->kernels(), testing::SizeIs(3));
    // The output itself counts, so this leaves no room for the scores or for a second copy of the weights.
    EXPECT_LT(session->usage().activationBytes, 2 * 6 * 200 * 200 * sizeof(float));
}

}  // namespace
}  // namespace minnow::impl::test
