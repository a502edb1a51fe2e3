// Tests the CPU's Conv and Pool over three spatial axes, with computed weights, with vectors along the row, and with
// the copies that fold into them.

#include <cmath>

#include "converter/lowering/conv_transpose.hpp"
#include "support/quantized.hpp"
#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr Pool::Kind kPoolKinds[] = {Pool::Kind::Max, Pool::Kind::Average, Pool::Kind::AveragePadded, Pool::Kind::Sum};

/// Returns a window that is the same on all its axes.
Window evenWindow(size_t axes, int64_t stride, int64_t pad, int64_t dilation = 1) {
    return {Sizes(axes, stride), Sizes(axes, dilation), Sizes(2 * axes, pad)};
}

/// Returns an input of this NCHW shape that lies channels-last, so that no copy precedes its reader.
Var channelsLastInput(Net& net, Shape shape) {
    std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
    return moveAxis(net.input(shape), std::ssize(shape) - 1, 1);
}

Var channelsLastOutput(Var y) { return moveAxis(y, 1, y.rank() - 1); }

Var withBiasAndRelu(Net& net, Var y) {
    Sizes sizes(y.rank() - 1, 1);
    sizes[0] = y.shape()[1].number();
    return relu(y + net.weights(sizes));
}

struct ConvCase {
    const char* kernel;
    Shape x;
    Sizes weights;
    Window window;
    int64_t groups = 1;
};

/// Returns a graph of one Conv with an epilogue, whose tensors all lie channels-last.
std::shared_ptr<const Graph> graphOf(const ConvCase& one, bool computesWeights) {
    Net net;
    const Var x = channelsLastInput(net, one.x);
    const Var weights = computesWeights ? net.input(toShape(one.weights)) : net.weights(one.weights);
    return net.finish({channelsLastOutput(withBiasAndRelu(net, add(Conv{one.window, one.groups}, {x, weights})))});
}

TEST_P(EveryInstructionSet, EachConvAlgorithmTakesVolumesAndComputedWeights) {
    const ConvCase cases[] = {
        {"conv_add", {2, 19, 3, 5, 7}, {47, 19, 1, 1, 1}, evenWindow(3, 1, 0)},
        {"conv_add", {2, 9, 5, 16, 7}, {48, 9, 3, 1, 1}, {{2, 1, 1}, {1, 1, 1}, {1, 0, 0, 1, 0, 0}}},
        {"conv_add", {2, 10, 6, 7, 8}, {64, 5, 2, 3, 2}, {{1, 2, 1}, {2, 1, 3}, {3, 0, 1, 1, 2, 0}}, 2},
        {"conv_add", {1, 5, 9, 17, 18}, {32, 5, 3, 2, 2}, evenWindow(3, 2, 0, 2)},
        {"conv_add", {1, 5, 1, 9, 40}, {32, 5, 3, 3, 3}, evenWindow(3, 1, 1)},
        {"conv_winograd", {2, 17, 2, 13, 18}, {31, 17, 1, 3, 3}, {{1, 1, 1}, {1, 1, 1}, {0, 1, 1, 0, 1, 1}}},
        {"conv_winograd", {1, 13, 5, 14, 15}, {32, 13, 3, 3, 3}, {{2, 1, 1}, {1, 1, 1}, {1, 1, 1, 1, 1, 1}}},
        {"conv_winograd", {1, 16, 21, 19}, {70, 16, 3, 3}, window(1, 1)},
        {"depthwise_add", {2, 31, 4, 6, 9}, {31, 1, 3, 3, 3}, evenWindow(3, 1, 1), 31},
        {"depthwise_add", {1, 16, 5, 6, 9}, {16, 1, 2, 1, 5}, {{2, 1, 2}, {2, 1, 1}, {3, 1, 2, 0, 0, 2}}, 16},
        {"depthwise_add", {1, 32, 7, 23}, {32, 1, 5, 5}, window(1, 5, 3), 32},
        {"conv_planar", {1, 3, 4, 19, 45}, {2, 3, 3, 3, 3}, evenWindow(3, 1, 1)},
        {"conv_planar", {1, 40, 22, 22}, {1, 40, 6, 6}, window()},
        {"conv_planar", {2, 6, 43, 297}, {2, 3, 5, 4}, {{2, 1}, {2, 2}, {7, 0, 2, 9}}, 2},
        {"conv_planar", {1, 2, 9001}, {2, 2, 31}, evenWindow(1, 2, 15)},
        {"depthwise_planar", {2, 1, 31, 67}, {1, 1, 7, 7}, window(1, 3)},
    };
    for (const ConvCase& one : cases) {
        for (const bool computesWeights : {false, true}) {
            SCOPED_TRACE(toText(one.weights) + (computesWeights ? " computed" : ""));
            EXPECT_THAT(expectMatchesReference(graphOf(one, computesWeights)), ElementsAre(StartsWith(one.kernel)));
        }
    }
}

TEST_P(EveryInstructionSet, ShortStridedLinesOfManyChannelsGoChannelsLast) {
    Net net;
    const Var y = add(Conv{window(3, 1), 128}, {net.input({1, 128, 60, 7}), net.weights({128, 1, 3, 3})});
    EXPECT_THAT(expectMatchesReference(net.finish({y})), Contains("depthwise"));
}

TEST_P(EveryInstructionSet, ComputedWeightsMayBeAnyView) {
    for (const auto& [outputs, groups] : {std::pair{33, 1}, {2, 1}, {16, 16}}) {
        for (const int64_t stride : {1, 2}) {
            Net net;
            const Var x = channelsLastInput(net, {Dim::symbol("n"), 16, 20, 41});
            const Var weights = flip(channelsLastInput(net, {outputs, 16 / groups, 3, 3}), 3);
            expectMatchesReference(net.finish({add(Conv{window(stride, 1), groups}, {x, weights})}),
                                   {{{"n", 2}}, {{"n", 1}}});
        }
    }
}

// The geometry is random, and so is each tensor's layout. Whichever kernel is chosen must be right.
TEST_P(EveryInstructionSet, RandomWindowsOverFewChannels) {
    std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed)
    const auto upTo = [&](int64_t n) { return 1 + static_cast<int64_t>(random() % n); };
    int alongRows = 0;
    for (int i = 0; i < (isExhaustive() ? 3000 : 150); ++i) {
        const int64_t axes = upTo(3);
        const int64_t groups = upTo(4) > 1 ? 1 : upTo(3);
        const int64_t depth = upTo(upTo(2) > 1 ? 3 : 9);
        Shape shape{upTo(2), groups * depth + 1};
        Sizes kernel;
        Window attributes{.roundUp = i % 4 == 1};
        for (int64_t axis = 0; axis < axes; ++axis) {
            kernel.push_back(upTo(axes == 3 ? 3 : 5));
            attributes.strides.push_back(upTo(upTo(3)));
            attributes.dilations.push_back(upTo(upTo(3)));
            shape.emplace_back((kernel.back() - 1) * attributes.dilations.back() +
                               upTo(axis + 1 == axes ? 150 : 12 / axes));
        }
        for (int64_t side = 0; side < 2 * axes; ++side) attributes.pads.push_back(upTo(kernel[side % axes]) - 1);
        SCOPED_TRACE(formatted("case {}: {} by {}", i, toText(shape), toText(kernel)));

        Net net;
        const int64_t layout = upTo(4);
        if (layout < 4) shape[1] = groups * depth;
        Var x = layout < 3 ? net.input(shape) : channelsLastInput(net, shape);
        if (layout == 4) x = flip(add(Slice{{1}, {1}}, {x, x.integers({1}), x.integers({kEnd})}), x.rank() - 1);
        Sizes weights{groups * upTo(upTo(2) > 1 ? 3 : 11), depth};
        weights.insert(weights.end(), kernel.begin(), kernel.end());
        Var y = i % 2 == 1 ? add(Pool{kPoolKinds[upTo(4) - 1], kernel, attributes}, {x})
                           : withBiasAndRelu(net, add(Conv{attributes, groups}, {x, net.weights(weights)}));
        if (upTo(3) == 1) y = y * 2 + net.input(y.shape());
        const std::string name = expectMatchesReference(net.finish({upTo(3) == 1 ? channelsLastOutput(y) : y})).at(0);
        if (testing::Value(name, testing::AnyOf(HasSubstr("_planar"), HasSubstr("_rows")))) ++alongRows;
    }
    EXPECT_GT(alongRows, 25);
}

TEST_P(EveryInstructionSet, PoolsOverVolumesAndWithLargeWindows) {
    for (const Pool::Kind kind : kPoolKinds) {
        const auto expectPool = [&](const Shape& x, const Sizes& kernel, const Window& attributes, bool isAlongRows) {
            Net net;
            const Var y = channelsLastOutput(add(Pool{kind, kernel, attributes}, {channelsLastInput(net, x)}));
            EXPECT_EQ(expectMatchesReference(net.finish({y})).at(0).ends_with("_rows"), isAlongRows);
        };
        expectPool({2, 19, 5, 6, 9}, {3, 2, 3}, {{2, 1, 2}, {1, 2, 1}, {1, 0, 1, 1, 1, 0}, {}, true}, false);
        expectPool({1, 17, 11, 300}, {9, 9}, window(1, 4), false);
        expectPool({1, 17, 4, 6, 20}, {3, 5, 7}, evenWindow(3, 1, 2), false);
        expectPool({2, 1, 40, 71}, {9, 9}, window(1, 4), true);
        expectPool({1, 3, 5000}, {5}, evenWindow(1, 1, 2), true);
    }
}

TEST_P(EveryInstructionSet, KernelsAlongTheRowNeedNoCopiesAroundThemAtAnySize) {
    for (const bool isPool : {false, true}) {
        Net net;
        const Var x = net.input({Dim::symbol("n"), 5, Dim::symbol("h"), Dim::symbol("w")});
        const Var y = isPool ? add(Pool{Pool::Kind::Max, {3, 3}, window(2, 1)}, {x})
                             : call(Function::Tanh, {conv(net, x, 3, 3) / 4});
        const auto graph = net.finish({y});
        const auto session = open(graph);
        for (const auto& [height, width] : {std::pair{37, 61}, {1, 1}, {3, 2500}, {1, 4800}, {200, 2}})
            expectRight(*session, inputsFor(*graph, {{"n", 2}, {"h", height}, {"w", width}}));
        EXPECT_THAT(kernelNames(*session), ElementsAre(isPool ? "max_pool_rows" : "conv_planar_div_tanh"));
        EXPECT_EQ(session->kernels().size(), 1);
    }
}

TEST_P(EveryInstructionSet, AReflectOrEdgePadFoldsIntoEachConvAlgorithm) {
    for (const Pad::Mode mode : {Pad::Mode::Reflect, Pad::Mode::Edge}) {
        for (const auto& [outputs, stride] : {std::pair{32, 1}, {32, 2}, {2, 1}}) {
            Net net;
            const Var input = net.input({Dim::symbol("n"), 16, Dim::symbol("h"), Dim::symbol("w")});
            // The Conv before the Pad makes a chain with the one after it.
            const Var x = mode == Pad::Mode::Edge ? input : conv(net, input, 16);
            const Var padded = add(Pad{mode}, {x, x.integers({0, 0, 4, 1, 0, 0, 1, 3}), x.scalar(0)});
            const Var y = add(Conv{window(stride)}, {padded, net.weights({outputs, 16, 3, 3})});
            EXPECT_THAT(expectMatchesReference(net.finish({y}), {{{"n", 2}, {"h", 30}, {"w", 9}},
                                                                 {{"n", 1}, {"h", 1}, {"w", 2}},
                                                                 {{"n", 1}, {"h", 9}, {"w", 700}}}),
                        Each(Not(HasSubstr("pad"))));
        }
    }
}

TEST_P(EveryInstructionSet, InfinityAndNanStayInTheirWindowsInVolumesAndPlanes) {
    for (const int64_t outputs : {0, 2, 32}) {
        Net net;
        const Var x = net.input({1, 9, 3, 17, 30});
        const Var y = outputs == 0 ? add(Pool{Pool::Kind::Max, {2, 2, 2}, evenWindow(3, 2, 1)}, {x})
                                   : add(Conv{evenWindow(3, 1, 1)}, {x, net.input({outputs, 9, 3, 3, 3})});
        const auto graph = net.finish({y});
        std::vector<Tensor> inputs = inputsFor(*graph);
        inputs[0].setReal(29, INFINITY);
        inputs[0].setReal(1400, NAN);
        expectRight(*open(graph), inputs);
    }
}

TEST_P(EveryInstructionSet, VolumesTakeQuantizedWeightsInt8AndLowPrecision) {
    Net net;
    const Var x = inInt8(net.input({2, 6, 4, 5, 7}), -6);
    const Var dense = inInt8(add(Conv{evenWindow(3, 1, 1)}, {x, quantizedWeights(net, {32, 6, 3, 3, 3})}), -3);
    const Var depthwise =
        inInt8(add(Conv{evenWindow(3, 1, 1), 32}, {dense, quantizedWeights(net, {32, 1, 3, 1, 3})}), -2);
    const Var pooled = inInt8(add(Pool{Pool::Kind::Max, {2, 2, 2}, evenWindow(3, 1, 0)}, {depthwise}), -2);
    const Var computed = add(Conv{evenWindow(3, 1, 0)}, {pooled, inInt8(net.input({32, 32, 2, 1, 1}), -4)});
    const Var weightOnly = add(Conv{evenWindow(3, 2, 1)}, {computed, quantizedWeights(net, {32, 32, 3, 1, 1})});
    const std::vector<std::string> names = expectMatchesReference(converted(net, {stored(weightOnly)}));
    EXPECT_THAT(names, Contains(HasSubstr("conv_int8")));
    EXPECT_THAT(names, Contains(StartsWith("conv_w8")));

    Net low;
    const Var y = add(Conv{evenWindow(3, 2, 1)}, {stored(low.input({1, 7, 5, 6, 7})), low.weights({48, 7, 3, 3, 3})});
    expectMatchesInBothPrecisions(low.finish({stored(y)}));
}

TEST_P(EveryInstructionSet, AConvTransposeWithFewOutputsIsOneConv) {
    for (const int64_t dilation : {1, 3}) {
        Net net;
        const Var x = net.input({2, 32, 5, 6});
        const Var weights = net.weights({32, 3, 3, 3});
        const auto transposed = [&](Var w) {
            return convTranspose(x, w, window(2, 0, dilation), 1, {x.integers({1}), x.integers({0})},
                                 {x.integers({10}), x.integers({13})});
        };
        // With many outputs, each class of phases has a Conv of its own.
        const Var many = transposed(concat({weights, net.weights({32, 9, 3, 3})}, 1));
        const auto graph =
            net.finish({transposed(weights), add(Slice{{1}, {1}}, {many, x.integers({0}), x.integers({3})})});
        const auto session = open(graph);
        expectRight(*session, inputsFor(*graph));
        expectClose(session->output(0), session->output(1));
        EXPECT_THAT(kernelNames(*session), Contains(StartsWith("conv")).Times(1 + 4));
    }
}

}  // namespace
}  // namespace minnow::impl::test
