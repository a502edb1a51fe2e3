// Tests the memory planner, fusion, and a session's checks of its input shapes.

#include <random>

#include "core/schedule/memory_plan.hpp"
#include "support/targets.hpp"

namespace minnow::impl::test {
namespace {

using testing::ElementsAre;

/// Plans lifetimes of random sizes and lengths, one beginning at each step, and checks that none that overlap share
/// memory.
void expectNoSharing(int count, int longest, int64_t blockLimit) {
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    std::vector<Lifetime> lifetimes;
    for (int i = 0; i < count; ++i) {
        lifetimes.push_back({static_cast<int64_t>(random() % 5000), i, i + static_cast<int>(random() % longest)});
    }
    const MemoryPlan plan = planMemory(lifetimes, blockLimit);
    EXPECT_THAT(plan.blockBytes, testing::Each(testing::Le(blockLimit)));
    for (size_t i = 0; i < lifetimes.size(); ++i) {
        const auto [block, offset] = plan.places[i];
        EXPECT_LE(offset + lifetimes[i].bytes, plan.blockBytes[block]);
        for (size_t j = 0; j < i; ++j) {
            if (plan.places[j].block != block || lifetimes[j].last < lifetimes[i].first) continue;
            const int64_t other = plan.places[j].offset;
            ASSERT_TRUE(offset + lifetimes[i].bytes <= other || other + lifetimes[j].bytes <= offset);
        }
    }
}

TEST(MemoryPlan, LifetimesThatOverlapNeverShare) { expectNoSharing(200, 9, 12000); }

TEST(MemoryPlan, NorDoTheyWhenThousandsCutTheSearchShort) { expectNoSharing(6000, 6000, INT64_MAX); }

TEST(MemoryPlan, AChainNeedsRoomForTwo) {
    const std::vector<Lifetime> chain{{640, 0, 1}, {640, 1, 2}, {640, 2, 3}, {640, 3, 4}};
    EXPECT_THAT(planMemory(chain).blockBytes, ElementsAre(1280));
}

TEST(Fusion, AValueThatIsNeededElsewhereEndsTheKernel) {
    Net net;
    const Var y = relu(conv(net, net.input({1, 2, 3, 3}), 2));
    const auto graph = net.finish({y, exp(y)});
    Session session(graph, backendsFor("baseline"));
    EXPECT_THAT(kernelNames(session), ElementsAre("conv_relu", "exp"));
    expectRight(session, inputsFor(*graph));
}

TEST(Session, AWrongInputShapeIsRefused) {
    Net net;
    const Dim n = Dim::symbol("n");
    Session session(net.finish({net.input({n, 3}) + net.input({n, 3})}), {});
    EXPECT_THAT([&] { session.resizeInput(0, {2, 4}); }, failsWith("\"x0\" must have the shape [n, 3], not [2, 4]"));
    session.resizeInput(0, {2, 3});
    session.resizeInput(1, {5, 3});
    EXPECT_THAT([&] { session.run(); }, failsWith("but n is 2 elsewhere"));
    session.resizeInput(1, {2, 3});
    session.run();
    EXPECT_EQ(session.output(0).sizes(), (Sizes{2, 3}));
}

TEST(Session, ALongRunOfRollsIsLaidOutInReasonableTime) {
    Net net;
    Var x = net.input({2, 9});
    for (int step = 0; step < 80; ++step) x = concat({slice(x, 1, 4, 9), slice(x, 1, 0, 4)}, 1);
    const auto graph = net.finish({x});
    Session session(graph, backendsFor("baseline"));
    expectRight(session, inputsFor(*graph));
}

}  // namespace
}  // namespace minnow::impl::test
