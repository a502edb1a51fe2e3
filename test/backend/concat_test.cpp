#include "support/targets.hpp"

namespace minnow::impl::test {

namespace {

using testing::ElementsAre;

TEST_P(EveryBackend, ConcatOnEachAxis) {
    for (const int64_t axis : {0, 1, 2}) {
        Net net;
        Vars parts;
        for (const int64_t size : {3, 1, 6}) {
            Shape shape{2, 3, 5};
            shape[axis] = size;
            parts.push_back(net.input(shape));
        }
        EXPECT_THAT(expectMatchesReference(net.finish({relu(concat(parts, axis))})), ElementsAre("concat_relu"));
    }
}

TEST_P(EveryBackend, ProducersWriteStraightIntoAConcat) {
    Net net;
    const Var x = net.input({1, 5, 6, 7});
    const Var y = conv(net, concat({relu(conv(net, x, 8)), conv(net, x, 5, 3)}, 1), 3);
    EXPECT_THAT(expectMatchesReference(net.finish({y})), ElementsAre("conv_relu", "conv", "conv"));
}

TEST_P(EveryBackend, ChannelShuffleWithOddHalves) {
    Net net;
    const Var x = net.input({1, 6, 4, 5});
    const Var both = reshape(concat({conv(net, x, 7), conv(net, x, 7)}, 1), {x.integers({1, 2, 7, 4, 5})});
    const Var shuffled = reshape(transpose(both, {0, 2, 1, 3, 4}), {x.integers({1, 14, 4, 5})});
    expectMatchesReference(net.finish({conv(net, slice(shuffled, 1, x.integers({7}), x.integers({14})), 4)}));
}

TEST_P(EveryBackend, AConcatWithChainsBeforeAndAfterIsOneKernel) {
    for (const auto& [axis, first] : {std::pair(0, 3), {1, 3}, {2, 3}, {2, 8}}) {
        Net net;
        const auto part = [&, axis = axis](int64_t size) {
            Shape shape{2, 3, 5};
            shape[axis] = size;
            return stored(-net.input(shape));
        };
        const Var a = relu(part(first));
        const Var b = exp(part(6)) * part(6);
        const Var both = concat({a, b}, axis);
        const Var y = tanh(both * net.input({both.shape()[1], 1}));
        EXPECT_THAT(expectMatchesInBothPrecisions(net.finish({-stored(y)})),
                    ElementsAre("neg", "neg", "neg", "relu_exp_mul_concat_mul_tanh", "neg"));
    }
}

TEST_P(EveryBackend, AConcatOfManyPartsIsStillOneKernel) {
    Net net;
    Vars parts;
    for (int64_t i = 0; i < 20; ++i) parts.push_back(net.input({3, 1 + i % 3}) * net.weights({3, 1}));
    EXPECT_EQ(expectMatchesReference(net.finish({concat(parts, 1)})).size(), 1);
}

TEST_P(EveryBackend, AConcatOfDynamicPartsIsRightAtAnySize) {
    Net net;
    const Var y = concat({relu(net.input({3, Dim::symbol("a")})), exp(net.input({3, Dim::symbol("b")}))}, 1) + 1;
    EXPECT_THAT(
        expectMatchesReference(net.finish({y}), {{{"a", 5}, {"b", 2}}, {{"a", 0}, {"b", 9}}, {{"a", 4}, {"b", 0}}}),
        ElementsAre("relu_exp_concat_add"));
}

}  // namespace

}  // namespace minnow::impl::test
