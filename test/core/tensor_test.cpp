// Tests the types of core/tensor: symbolic sizes, strided layouts, and conversions between element types.

#include <cmath>

#include "support/graphs.hpp"

namespace minnow::impl::test {
namespace {

TEST(Dim, EqualExpressionsAreSpelledAlike) {
    const Dim a = Dim::symbol("a");
    const Dim b = Dim::symbol("b");
    EXPECT_EQ((a + 1) * (b + 2) - 2, a * b + b + a * 2);
    EXPECT_EQ(a * b * 6 / (b * 2), a * 3);
    EXPECT_EQ((a * 4 + 3) / 4, a);
    EXPECT_EQ(min(a + 1, a), a);
    EXPECT_EQ(max(a, Dim(0)), a);
    EXPECT_NE(a, b);
    EXPECT_EQ((a * 2 - 1).text(), "2*a-1");
}

TEST(Dim, AnExpressionEvaluatesAsItsNumbersWould) {
    const auto formula = [](const Dim& a, const Dim& b) { return min((a * 3 - 7) / 2, b * b) + divideUp(a, b) * b; };
    const Dim symbolic = formula(Dim::symbol("a"), Dim::symbol("b"));
    for (int64_t a = 0; a < 12; ++a) {
        for (int64_t b = 1; b < 5; ++b) EXPECT_EQ(symbolic.evaluate({{"a", a}, {"b", b}}), formula(a, b).number());
    }
}

TEST(Dim, OverflowIsAnError) {
    EXPECT_THAT([] { return Dim(INT64_MAX) * 2; }, failsWith("overflows"));
}

TEST(Layout, ReshapesWhereStridesAllow) {
    const Layout x = Layout::dense({2, 3, 4});
    EXPECT_EQ(x.reshaped({6, 2, 2}).value().offsets(), x.offsets());
    const Layout turned = x.selected({2, 0, 1});
    EXPECT_EQ(turned.reshaped({2, 2, 6}).value().offsets(), turned.offsets());
    EXPECT_FALSE(turned.reshaped({8, 3}));
}

TEST(Layout, SlicesBroadcastsAndPads) {
    EXPECT_EQ(Layout::dense({5}).sliced(0, 4, 3, -2).offsets(), (Sizes{4, 2, 0}));
    EXPECT_EQ(Layout::dense({2, 1}).broadcast({2, 2}).offsets(), (Sizes{0, 0, 1, 1}));
    EXPECT_EQ(Layout::packed({3, 2}, {1, 0}, 4).offsets(), (Sizes{0, 4, 1, 5, 2, 6}));
}

TEST(DataType, HalfRoundsToEvenAndOverflowsToInfinity) {
    const Tensor half = Tensor::ofReals(DataType::Float16, {5}, {2049, 2051, 65519, 65520, 0x1p-24});
    EXPECT_THAT(half.reals(), testing::ElementsAre(2048, 2052, 65504, INFINITY, 0x1p-24));
    EXPECT_EQ(Tensor::ofReals(DataType::BFloat16, {}, {1}).data<uint16_t>()[0], 0x3f80);
}

TEST(DataType, SmallIntegersWrap) {
    EXPECT_EQ(Tensor::ofIntegers(DataType::Int4, {3}, {7, 8, -3}).integers(), (Sizes{7, -8, -3}));
    EXPECT_EQ(Tensor::ofIntegers(DataType::UInt8, {2}, {256, -1}).integers(), (Sizes{0, 255}));
}

}  // namespace
}  // namespace minnow::impl::test
