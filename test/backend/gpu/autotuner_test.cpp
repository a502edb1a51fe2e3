#include "core/base/os/cores.hpp"
#include "support/candidates.hpp"

namespace minnow::impl::test {

namespace {

using Tuning = gpu::Options::Tuning;

std::shared_ptr<const Graph> oneKernel() {
    Net net;
    return net.finish({matmul(net.input({49, 216}), net.weights({216, 20}))});
}

TEST_P(EveryGpu, TheAutotunerKeepsTheFastestVariantAndRemembersIt) {
    const Rig rig(GetParam());
    const auto graph = oneKernel();
    Session first = rig.open(graph, {.tuning = Tuning::Fast});
    expectAllOnTarget(first);
    EXPECT_EQ(first.usage().variantsTimed, 4);
    EXPECT_EQ(first.usage().variantsDropped, 0);
    EXPECT_GT(first.usage().tuneSeconds, 0);
    EXPECT_EQ(rig.device->recorded.back().pipeline, rig.device->fastest);
    expectRight(first, inputsFor(*graph));
    EXPECT_EQ(rig.open(graph, {.tuning = Tuning::Fast}).usage().variantsTimed, 0);
    EXPECT_EQ(rig.device->recorded.back().pipeline, rig.device->fastest);
}

TEST_P(EveryGpu, TheAutotunerDropsAWinnerThatIsWrongNowAndThen) {
    const Rig rig(GetParam());
    rig.device->failingRun = 3;
    const auto graph = oneKernel();
    Session session = rig.open(graph, {.tuning = Tuning::Fast});
    expectAllOnTarget(session);
    EXPECT_EQ(session.usage().variantsDropped, 1);
    EXPECT_NE(rig.device->recorded.back().pipeline, rig.device->fastest);
    expectRight(session, inputsFor(*graph));
}

TEST_P(EveryGpu, TheVariantsOfASumInPartsAgreeOnEachPart) {
    Net net;
    const auto graph = net.finish({sum(net.input({600, 1001}) + 1, {0, 1})});
    const Rig rig(GetParam());
    Session session = rig.open(graph, {.tuning = Tuning::Fast});
    expectAllOnTarget(session);
    EXPECT_EQ(session.usage().variantsDropped, 0);
    expectRight(session, inputsFor(*graph));
}

TEST_P(EveryGpu, TuningStopsWhenItsTimeIsUpAndGoesOnWhenGivenMore) {
    const Rig rig(GetParam());
    const auto graph = oneKernel();
    EXPECT_EQ(rig.open(graph, {.tuning = Tuning::Fast, .tuningSeconds = 0}).usage().variantsTimed, 0);
    EXPECT_EQ(rig.open(graph, {.tuning = Tuning::Fast}).usage().variantsTimed, 4);
}

TEST_P(EveryGpu, AHarderTuningThatIsCutShortLosesNothing) {
    const Rig rig(GetParam());
    const auto graph = oneKernel();
    expectAllOnTarget(rig.open(graph, {.tuning = Tuning::Fast}));
    rig.open(graph, {.tuning = Tuning::Heavy, .tuningSeconds = 0});
    EXPECT_EQ(rig.open(graph, {.tuning = Tuning::Fast}).usage().variantsTimed, 0);
    EXPECT_EQ(rig.device->recorded.back().pipeline, rig.device->fastest);
}

TEST_P(EveryGpu, TuningThatIsToldToStopGoesOnFromThere) {
    const Rig rig(GetParam());

    Net net;
    Vars outputs;
    const auto count = 2 * std::ssize(usableCores()) + 1;  // More than are compiled at once.
    for (int64_t i = 1; i <= count; ++i) outputs.push_back(-net.input({Dim::symbol("n") * i * 4}));
    const auto graph = net.finish(outputs);
    std::vector<std::pair<int64_t, int64_t>> heard;
    const auto tune = [&](bool goesOn) {
        const auto listen = [&](int64_t done, int64_t total) {
            heard.emplace_back(done, total);
            return goesOn;
        };
        heard.clear();
        expectAllOnTarget(rig.open(graph, {.tuning = Tuning::Fast, .progress = listen}));
    };
    tune(false);
    ASSERT_THAT(heard, testing::ElementsAre(testing::Pair(testing::Lt(count), count)));
    const int64_t left = count - heard[0].first;
    tune(true);
    EXPECT_THAT(heard.back(), testing::Pair(left, left));
    tune(true);
    EXPECT_THAT(heard, testing::IsEmpty());
}

TEST_P(EveryGpu, EveryCandidateOfAGemmIsRight) {
    Net net;
    expectCandidatesRight(GetParam(), net.finish({matmul(net.input({2, 19, 141}), net.weights({141, 23})) + 1}), {}, 7);
}

TEST_P(EveryGpu, EveryCandidateOfAGemmIsRightInLowPrecision) {
    Net net;
    const Var x = net.input({1, 5, 6, 37});
    const Var y = add(Conv{{{1, 1}, {1, 1}, {0, 1, 0, 1}, {}, false, true}}, {x, net.weights({11, 37, 1, 2})});
    expectCandidatesRight(GetParam(), net.finish({-stored(y)}), {.isLowPrecision = true}, 11);
}

TEST_P(EveryGpu, EveryCandidateOfTheOtherKernelsIsRight) {
    const std::function<Var(Net&)> builds[] = {
        [](Net& net) { return relu(net.input({7, 33})); },
        [](Net& net) {
            return add(Conv{{{1, 2}, {1, 1}, {1, 1, 1, 1}, {}, false, true}, 6},
                       {net.input({1, 5, 13, 6}), net.weights({6, 1, 3, 3})});
        },
        [](Net& net) { return sum(net.input({5, 1501}), {1}); },
        [](Net& net) { return sum(net.input({301, 9}), {0}); },
        [](Net& net) { return add(ArgReduce{1}, {net.input({5, 1501}, DataType::Int32)}); },
        [](Net& net) { return add(Scan{0}, {net.input({301, 6})}); },
    };
    for (const auto& build : builds) {
        Net net;
        const Var y = build(net);
        expectCandidatesRight(GetParam(), net.finish({y}), {});
    }
}

}  // namespace

}  // namespace minnow::impl::test
