// Tests the GraphBuilder: its error messages, constant folding and symbolic shape arithmetic.

#include "support/graphs.hpp"

namespace minnow::impl::test {
namespace {

TEST(Builder, AMismatchNamesTheNodeAndTheShapes) {
    Net net;
    net.builder().setNames({"stage2/conv"});
    const Vars inputs{net.input({1, 48, 56, 56}), net.weights({8, 64, 1, 1})};
    EXPECT_THAT([&] { add(Conv{window()}, inputs); },
                failsWith("node \"stage2/conv\" (Conv): the input has 48 channels, but the weights expect 64 (input "
                          "[1, 48, 56, 56], [8, 64, 1, 1])"));
}

TEST(Builder, FoldsConstantsButDoesNotBlowThemUp) {
    Net net;
    const Var small = net.weights({3}) * 2;
    EXPECT_TRUE(small.constant());
    EXPECT_FALSE(add(Expand{}, {small, small.integers({100000, 3})}).constant());
}

TEST(Builder, FollowsShapeArithmetic) {
    Net net;
    const Var x = net.input({Dim::symbol("batch"), 4, Dim::symbol("length")});
    const Var y = reshape(x, {x.size(0) * x.integers({2}), x.integers({-1})});
    EXPECT_EQ(toText(y.shape()), "[2*batch, 2*length]");
}

}  // namespace
}  // namespace minnow::impl::test
