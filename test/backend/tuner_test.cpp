#include "support/rig.hpp"

namespace minnow::impl::test {

namespace {

using Tuning = gpu::Options::Tuning;

std::shared_ptr<const Graph> oneKernel() {
    Net net;
    return net.finish({matmul(net.input({49, 216}), net.weights({216, 20}))});
}

TEST_P(EveryGpu, TheTunerKeepsTheFastestVariantAndRemembersIt) {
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

TEST_P(EveryGpu, TheTunerDropsAWinnerThatIsWrongNowAndThen) {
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

/// A software driver takes a moment for each, so OpenCL, and the hundreds of a product, are sampled.
void expectEveryCandidateRight(const std::string& target, const std::shared_ptr<const Graph>& graph, size_t sampleStep,
                               bool isLow = false) {
    const Rig rig(target);
    const std::vector<Tensor> inputs = inputsFor(*graph);
    Session reference(graph, {});
    runOn(reference, inputs);
    const size_t step = isExhaustive() ? 1 : sampleStep * (target == "vulkan" ? 1 : 5);
    std::set<std::vector<const gpu::Pipeline*>> tried;
    for (size_t candidate = 0; candidate < 12 * sampleStep || isExhaustive(); candidate += step) {
        SCOPED_TRACE(formatted("candidate {}", candidate));
        Session session = rig.open(graph, {.tuning = Tuning::None, .isLowPrecision = isLow, .candidate = candidate});
        ASSERT_EQ(rig.device->compiled, rig.device->compiles);
        runOn(session, inputs);
        expectClose(session.output(0), reference.output(0), isLow ? kLowTolerance : kTolerance);
        std::vector<const gpu::Pipeline*> pipelines;
        for (const gpu::Launch& launch : rig.device->recorded) pipelines.push_back(launch.pipeline);
        if (!tried.insert(pipelines).second) break;
    }
    EXPECT_GE(tried.size(), 3);
}

TEST_P(EveryGpu, EveryCandidateOfAProductIsRight) {
    Net net;
    expectEveryCandidateRight(GetParam(), net.finish({matmul(net.input({2, 19, 141}), net.weights({141, 23})) + 1}),
                              31);
}

TEST_P(EveryGpu, EveryCandidateOfAProductIsRightInLowPrecision) {
    Net net;
    const Var x = net.input({1, 5, 6, 37});
    const Var y = add(Conv{{{1, 1}, {1, 1}, {0, 1, 0, 1}, {}, false, true}}, {x, net.weights({11, 37, 1, 2})});
    expectEveryCandidateRight(GetParam(), net.finish({-stored(y)}), 53, true);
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
        [](Net& net) { return add(Cumulate{0}, {net.input({301, 6})}); },
    };
    for (const auto& build : builds) {
        Net net;
        const Var y = build(net);
        expectEveryCandidateRight(GetParam(), net.finish({y}), 1);
    }
}

}  // namespace

}  // namespace minnow::impl::test
