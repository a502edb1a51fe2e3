// Tests the copies that change a layout: tiles, planes and tables, with the pointwise work that fuses into them.

#include <cmath>

#include "converter/lowering/rearrange.hpp"
#include "support/quantized.hpp"
#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

using testing::ElementsAre;

TEST_P(EveryInstructionSet, TransposesOfEachElementSize) {
    for (const DataType type : {DataType::UInt8, DataType::Float16, DataType::Float32, DataType::Int64}) {
        Net net;
        Vars outputs;
        const auto transposed = [&](const Shape& shape, const Axes& order) {
            outputs.push_back(transpose(net.input(shape, type), order));
        };
        for (const int64_t channels : {2, 3, 4, 7, 19, 70}) {
            transposed({channels, 131}, {1, 0});
            transposed({131, channels}, {1, 0});
        }
        transposed({18, 3, 17}, {2, 1, 0});
        transposed({3, 50, 2, 3, 5}, {1, 4, 0, 3, 2});
        transposed({90, 2, 3, 9}, {0, 2, 1, 3});
        expectMatchesReference(net.finish(outputs));
    }
}

TEST_P(EveryInstructionSet, PixelShufflesBetweenConvolutions) {
    for (const auto& [channels, block] : {std::pair(3, 3), {5, 2}, {16, 2}}) {
        for (const bool channelsOutermost : {false, true}) {
            Net net;
            const Var x = conv(net, net.input({1, 2, Dim::symbol("h"), 23}), channels * block * block);
            const Var y = depthToSpace(x, block, false, channelsOutermost);
            const Var z = conv(net, spaceToDepth(conv(net, y, 3), block, false), 2);
            expectMatchesReference(net.finish({z, depthToSpace(x, block, false, channelsOutermost)}),
                                   {{{"h", 1}}, {{"h", 7}}});
        }
    }
}

TEST_P(EveryBackend, PointwiseWorkFusesIntoAPixelShuffle) {
    Net net;
    const Var x = net.input({1, 2, 9, 11});
    const Var y = relu(depthToSpace(conv(net, x, 20), 2, false, true) + net.input({1, 5, 18, 22}));
    EXPECT_THAT(expectMatchesReference(net.finish({conv(net, y, 2)})),
                ElementsAre(testing::StartsWith("conv"), "reshape_add_relu", testing::StartsWith("conv")));
}

TEST_P(EveryInstructionSet, AnImageEntersAndLeavesInOneKernel) {
    for (const int64_t channels : {1, 3, 4, 6}) {
        Net net;
        const Var planes = net.input({channels, 37, 61}) * 300;
        const Var bytes = net.input({37, 61, channels}, DataType::UInt8);
        const Var out = transpose(cast(clip(planes, 0, 255), DataType::UInt8), {1, 2, 0});
        const Var in = transpose(cast(bytes, DataType::Float32) - net.weights({channels}), {2, 0, 1});
        const auto session = open(net.finish({out, in}));
        expectRight(*session, inputsFor(session->graph()));
        EXPECT_EQ(session->kernels().size(), 2);
    }
}

TEST_P(EveryInstructionSet, SeveralOperandsAreNotEachTransposedInTinyTiles) {
    for (const int64_t side : {7, 40}) {
        Net net;
        const Var sum = net.input({9, side, side}) + net.input({9, side, side});
        const auto session = open(net.finish({transpose(sum, {0, 2, 1})}));
        expectRight(*session, inputsFor(session->graph()));
        EXPECT_EQ(session->kernels().size(), side == 7 ? 2 : 1);
    }
}

TEST_P(EveryInstructionSet, FloatsWrapAroundIntoBytes) {
    Net net;
    const auto graph = net.finish({cast(net.input({100}), DataType::UInt8)});
    std::vector<Tensor> data = inputsFor(*graph);
    int64_t at = 0;
    for (const float odd : {255.9F, 256.0F, -1.5F, 70000.0F, 3e9F, -3e9F, 1e19F, -1e19F, INFINITY, -INFINITY, NAN})
        data[0].setReal(at += 9, odd);
    expectRight(*open(graph), data);
}

TEST_P(EveryInstructionSet, OperandsMayDifferInLayoutOrBeBroadcastOverFewChannels) {
    for (const int64_t channels : {1, 2, 3, 4, 20}) {
        Net net;
        const Var pixels = net.input({2, 13, 17, channels});
        const Var planes = moveAxis(net.input({2, channels, 13, 17}), 1, -1);
        const Var gated = pixels * sigmoid(net.input({2, 13, 17, 1})) + planes * net.weights({channels});
        expectMatchesReference(net.finish({gated, concat({pixels, planes, slice(planes, 3, 0, 1)}, 3)}));
    }
}

}  // namespace
}  // namespace minnow::impl::test
