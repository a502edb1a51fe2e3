#include <cmath>

#include "support/candidates.hpp"

namespace minnow::impl::test {
namespace {

// Vulkan pins a large tensor at the second run in a row, and must notice when the tensor moves.
TEST_P(EveryGpu, LargeTensorsStayRightAsTheyAreResizedAndBound) {
    constexpr int64_t kRow = 40'001;
    Net net;
    const auto graph = net.finish({net.input({Dim::symbol("rows"), kRow}) * 2});
    const auto session = open(graph);
    uint32_t seed = 0;
    const auto expectThreeRunsRight = [&](int64_t rows) {
        session->resizeInput(0, {rows, kRow});
        for (int run = 0; run < 3; ++run) {
            const Tensor x = seeded({rows, kRow}, ++seed);
            session->input(0).assign(x);
            session->run();
            for (const int64_t i : {int64_t{0}, x.count() - 1}) ASSERT_EQ(session->output(0).real(i), 2 * x.real(i));
        }
    };
    for (const int64_t rows : {2, 1, 70, 2}) expectThreeRunsRight(rows);
    std::vector<float> memory(2 * kRow);
    session->bindOutput(0, std::as_writable_bytes(std::span(memory)));
    expectThreeRunsRight(2);
    session->bindOutput(0, {});
    expectThreeRunsRight(2);
}

TEST_P(EveryGpu, TrimmingReleasesPinnedMemory) {
    Net net;
    const auto session = open(net.finish({net.input({40'000}) * 2}));
    const std::vector<Tensor> inputs = inputsFor(session->graph());
    session->input(0).assign(inputs[0]);
    const std::weak_ptr<std::byte> memory = session->input(0).ownMemory();
    for (int run = 0; run < 3; ++run) session->run();
    session->trim();
    EXPECT_EQ(memory.use_count(), 1);
    expectRight(*session, inputs);
}

TEST_P(EveryGpu, ConsecutiveIndicesNeedNoGather) {
    Net net;
    const Var x = net.input({3, 5});
    const auto columns = [&](const Sizes& indices) { return exp(gather(x, 1, {x.integers(indices)})); };
    const auto graph = net.finish({columns({1, 2, 3}), columns({-2, -1}), columns({-1, 0})});
    EXPECT_THAT(expectMatchesReference(graph), testing::ElementsAre("exp", "exp", "gather_exp"));
    const auto session = open(graph);
    session->run(inputsFor(*graph));
    EXPECT_NEAR(session->output(1).real(0), std::exp(inputsFor(*graph)[0].real(3)), 1e-5);
}

TEST_P(EveryGpu, EachTopKVariantIsRight) {
    Net net;
    const Var x = floor(net.input({3, 301}) * 20);
    expectCandidatesRight(GetParam(), net.finish({add(TopK{1}, {x, x.integers({40})})}), {}, 1, 6);
}

}  // namespace
}  // namespace minnow::impl::test
