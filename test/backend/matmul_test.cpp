#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

TEST_P(EveryBackend, MatMulByWeights) {
    Net net;
    const Var y = matmul(net.input({3, 11, 37}), net.weights({37, 70})) + net.weights({70});
    EXPECT_THAT(expectMatchesReference(net.finish({call(Function::Gelu, {y})})),
                testing::ElementsAre("matmul_add_gelu"));
}

TEST_P(EveryBackend, VectorByTransposedWeights) {
    Net net;
    expectMatchesReference(net.finish({matmul(net.input({1, 1100}), transpose(net.weights({9, 1100}), {1, 0}))}));
}

TEST_P(EveryBackend, MatMulBroadcastsItsBatches) {
    Net net;
    expectMatchesReference(net.finish({matmul(net.input({2, 1, 5, 7}), net.input({3, 7, 18}))}));
}

TEST_P(EveryBackend, MatMulOfTransposedViews) {
    Net net;
    const Var a = transpose(net.input({2, 6, 3, 5}), {0, 2, 3, 1});
    expectMatchesReference(net.finish({matmul(a, transpose(net.input({2, 9, 3, 6}), {0, 2, 3, 1}))}));
}

TEST_P(EveryBackend, MatMulOverNothingIsZero) {
    Net net;
    expectMatchesReference(net.finish({matmul(net.input({3, 0}), net.input({0, 5})) + 1}));
}

}  // namespace
}  // namespace minnow::impl::test
